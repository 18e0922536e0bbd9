"""Command lines for the JVM driver."""

from pathlib import Path

from harness import CACHE

JDK_17 = next(Path("/usr/lib/jvm").glob("java-17-openjdk-*"), Path("/nonexistent"))
JDK_25 = CACHE / "openjdk-25.0.1" / "lib" / "jvm"
JARS = f"{CACHE}/jars/*"

# DJL would otherwise ask a cloud's metadata address where it runs.
QUIET = ["-Dai.djl.offline=true", "-DOPT_OUT_TRACKING=true", "-Dslf4j.internal.verbosity=ERROR"]
CACHES = [
    f"-DENGINE_CACHE_DIR={CACHE}/djl",
    f"-DDJL_CACHE_DIR={CACHE}/djl",
    f"-Dorg.bytedeco.javacpp.cachedir={CACHE}/javacpp",
]


def java_command(jdk, classes, *flags):
    return [
        jdk / "bin" / "java",
        "-Xmx512m",
        *QUIET,
        *CACHES,
        *flags,
        "-cp",
        f"{classes}:{JARS}",
        "demo.Driver",
    ]
