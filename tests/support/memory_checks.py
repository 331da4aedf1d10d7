"""The memory estimate against the buffers that libllama allocates."""

import json


def estimate(quantmill, model, ctx, *flags):
    result = quantmill("info", "--json", "--summary", "--ctx", ctx, *flags, model)
    return json.loads(result.stdout)["memory"]


def total_of(buffers):
    return sum(size for kind, size in buffers.items() if kind != "rounding")


def misestimates(quantmill, libllama, model, contexts, *, q8_cache=False):
    """Yields what is wrong: a cache that is not libllama's, or a total below it."""
    for ctx in contexts:
        ours = estimate(quantmill, model, ctx, *(["--cache-type", "q8_0"] if q8_cache else []))
        theirs = libllama.buffers(model, ctx, q8_cache=q8_cache)
        # At most three buffers hold the cache, and the log rounds each to 0.01 MiB.
        for name, size in ("cache", theirs["KV"] + theirs["RS"]), ("state", theirs["RS"]):
            if abs(ours[f"{name}_bytes"] - size) > 0.015 * 2**20:
                yield f"at {ctx} the {name} has {size:.0f} bytes, not {ours[f'{name}_bytes']}"
        if ours["total_bytes"] < total_of(theirs) - theirs["rounding"]:
            yield f"at {ctx} the estimate {ours} is below {theirs}"
