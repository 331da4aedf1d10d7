"""One module for each suite, in the folder of its kind.

The first line of its docstring is its help. It has `measure(options) -> Report`, and may have
`add_arguments(parser)`. Nothing else needs to know of a new suite.
"""
