# Builds the packages, and tries each on the system that it is for.
name: packages

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        system: [linux, windows]
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - if: matrix.system == 'linux'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: scripts/package ${{ matrix.system }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist/
      - if: matrix.system == 'windows'
        name: Build the tests
        run: |
          cmake --preset windows -DQUANTMILL_BUILD_TESTS=ON
          cmake --build --preset windows
      - if: matrix.system == 'windows'
        uses: actions/upload-artifact@v4
        with:
          name: windows-tests
          path: |
            build/windows/bin/*_test.exe
            build/windows/bin/*.dll

  linux:
    needs: build
    runs-on: ubuntu-22.04
    strategy:
      matrix:
        python: ["3.12", "3.x"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: linux
          path: dist
      - run: |
          pip install dist/*.whl
          mkdir archive
          tar -xf dist/*.tar.gz -C archive --strip-components 1
          archive/bin/quantmill quantize data/sample.gguf archive.gguf Q4_K_M
          python -c 'import quantmill; quantmill.quantize("data/sample.gguf", "wheel.gguf", "Q4_K_M")'
          cmp archive.gguf wheel.gguf
      - if: matrix.python == '3.12'
        uses: actions/upload-artifact@v4
        with:
          name: expected
          path: archive.gguf

  windows:
    needs: linux
    runs-on: windows-2022
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: got
      - name: The C++ tests
        run: |
          # They look for data/ under the path that it had in the build's container.
          drive=/${GITHUB_WORKSPACE:0:1}
          name=${GITHUB_REPOSITORY#*/}
          mkdir -p "$drive/__w/$name/$name"
          cp -R data "$drive/__w/$name/$name"
          for test in got/windows-tests/*_test.exe; do "$test" --gtest_brief=1; done
      - name: The zip gives Linux's bytes
        run: |
          7z x got/windows/*.zip
          mkdir Модели-模型
          program=(quantmill-*/bin/quantmill.exe)
          "${program[0]}" quantize data/sample.gguf Модели-模型/out.gguf Q4_K_M
          cmp got/expected/archive.gguf Модели-模型/out.gguf
          "${program[0]}" meta set Модели-模型/out.gguf general.name Имя
          test "$("${program[0]}" meta get Модели-模型/out.gguf general.name)" = Имя
          test "$(ls Модели-模型)" = out.gguf

  macos:
    needs: linux
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: expected
      - name: The quick start gives Linux's bytes
        run: |
          scripts/quickstart
          cmp archive.gguf build/sample-Q4_K_M.gguf
      - name: The C++ tests
        run: |
          brew install --quiet dlpack googletest
          cmake --preset release -DQUANTMILL_BUILD_TESTS=ON
          cmake --build --preset release
          ctest --test-dir build/release --output-on-failure --no-tests=error
