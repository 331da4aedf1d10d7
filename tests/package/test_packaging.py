"""Other projects build against quantmill, outside the checkout."""

import re
import shlex
import shutil

import pytest


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.rglob("libquantmill.so")).parent


@pytest.fixture
def consumer(run, source_dir, released, compilers, odd_files, tmp_path):
    """consumer(*options): builds consumer/, tries its programs, and returns their folder."""

    def build(*options):
        source = shutil.copytree(source_dir / "tests/package/consumer", tmp_path / "consumer")
        for name in ("load.cpp", "quantize.c"):
            shutil.copy(source_dir / "examples" / name, source)
        for name in ("fetched", "installed"):
            (source / f"{name}.cmake").write_text(released[name])
        folder = tmp_path / "build"
        run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *compilers, *options)
        run("cmake", "--build", folder)
        model = odd_files / "set/tiny-00001-of-00003.gguf"
        assert "256 F16 values" in run(folder / "runner", model).stdout
        for name in ("shared", "static"):
            assert run(folder / name, model).stdout == "13 tensors\n"
            assert (
                "cut off" in run(folder / name, odd_files / "stops-in-data.gguf", status=1).stdout
            )
        return folder

    return build


def test_the_archive_quantizes_a_model(run, prefix, odd_files, tmp_path):
    program = prefix / "bin/quantmill"
    run(program, "quantize", odd_files / "clean.gguf", tmp_path / "out.gguf", "Q4_K_M")
    assert "Q4_K" in run(program, "info", "--summary", tmp_path / "out.gguf").stdout


def test_the_archive_has_the_completion_scripts(run, prefix):
    for shell, script in [
        ("bash", "bash-completion/completions/quantmill"),
        ("zsh", "zsh/site-functions/_quantmill"),
    ]:
        printed = run(prefix / "bin/quantmill", "completion", shell).stdout
        assert (prefix / "share" / script).read_text() == printed


def test_the_archive_calibrates_a_model(run, prefix, built, data_dir, source_dir, tmp_path):
    built("bin/quantmill-calibrate")
    inputs = [data_dir / "sample.gguf", source_dir / "LICENSE", "-c", 64, "-t", 1]
    run(prefix / "bin/quantmill", "calibrate", *inputs, "-o", tmp_path / "c.gguf")
    assert (tmp_path / "c.feedback.gguf").exists()


def test_another_project_links_the_runner(
    run, prefix, built, compilers, data_dir, source_dir, tmp_path
):
    built("bin/quantmill-calibrate")
    source = shutil.copytree(source_dir / "tests/package/runner_user", tmp_path / "source")
    run("cmake", "-S", source, "-B", tmp_path, *compilers, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    printed = run(tmp_path / "measure", data_dir / "sample.gguf", tmp_path).stdout
    same, quantized = map(float, printed.split())
    assert 0 == same < quantized


@pytest.mark.parametrize(
    ("library", "flag", "name"),
    [
        ("libquantmill.so", "-D", "quantmill.h"),
        ("libquantmill.a", "-g", "quantmill.h"),
        ("libquantmill-write.so", "-D", "write.h"),
    ],
)
def test_the_libraries_export_exactly_the_header(run, prefix, libraries, library, flag, name):
    header = re.sub(r"(?s)/\*.*?\*/", "", (prefix / "include/quantmill" / name).read_text())
    symbols = run("nm", flag, "--defined-only", libraries / library).stdout
    exported = re.findall(r"^[0-9a-f]+ \w (\S+)$", symbols, re.MULTILINE)
    assert set(exported) == set(re.findall(r"\b(qm_\w+)\(", header))


def test_pkg_config_builds_a_c_program(run, libraries, source_dir, odd_files, tmp_path):
    source = source_dir / "examples/list_tensors.c"
    env = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig"), "LD_LIBRARY_PATH": str(libraries)}
    for name, options, first in (
        ("shared", [], []),
        ("static", ["--static"], ["-l:libquantmill.a"]),
    ):
        flags = shlex.split(
            run("pkg-config", "--cflags", "--libs", *options, "quantmill", env=env).stdout
        )
        strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-Wl,--as-needed"]
        run("cc", *strict, source, "-o", tmp_path / name, *first, *flags)
        listing = run(tmp_path / name, odd_files / "blocks.gguf", "blk.0.attn_v.weight", env=env)
        assert "attn_v.weight Q4_K 64x256" in listing.stdout
        assert ("libquantmill" in run("ldd", tmp_path / name).stdout) == (name == "shared")


def test_only_a_c_program_that_writes_links_the_tools(
    run, libraries, source_dir, odd_files, tmp_path
):
    env = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig"), "LD_LIBRARY_PATH": str(libraries)}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "quantmill-write", env=env).stdout)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror"]
    run("cc", *strict, source_dir / "examples/quantize.c", "-o", tmp_path / "program", *flags)
    words = [odd_files / "clean.gguf", tmp_path / "out.gguf", "Q4_0"]
    printed = run(tmp_path / "program", *words, env=env).stdout
    assert printed == f"{words[1]} {words[1].stat().st_size}\n"
    assert not re.search(
        "yaml|crypto|write", run("readelf", "-d", libraries / "libquantmill.so").stdout
    )


def test_find_package(run, consumer, prefix, odd_files):
    folder = consumer(f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run(folder / "tools", odd_files / "clean.gguf").stdout == "0 errors, 14 hashes\n"
    run(folder / "quantize", odd_files / "clean.gguf", folder / "out.gguf", "Q4_0")
    assert "omp.so" not in run("readelf", "-d", folder / "runner").stdout


def test_fetch_content_builds_the_loader_without_openmp(run, consumer, source_dir, tmp_path):
    # A repository of the sources as they are now, committed or not.
    repository = tmp_path / "repository"
    for name in ("cmake", "tensor", "gguf", "bindings/c"):
        shutil.copytree(source_dir / name, repository / name)
    shutil.copy(source_dir / "CMakeLists.txt", repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    run(*git, "init", "-b", "main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "-m", "Sources")

    options = ["-DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON", "-DCMAKE_UNITY_BUILD=ON"]
    folder = consumer(
        f"-DREPOSITORY={repository.as_uri()}", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0", *options
    )
    run("cmake", "--install", folder, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()
