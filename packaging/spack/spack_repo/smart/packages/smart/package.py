from pathlib import Path

from spack.package import EnvironmentModifications, conflicts, depends_on, variant, version
from spack_repo.builtin.build_systems.cargo import CargoPackage


class Smart(CargoPackage):
    """Trains SMART on runs of the CODES simulator, and shortens, forecasts and explains them."""

    # The package lies in the repository that it builds.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    variant("mpi", default=True, description="Spread the work over several processes")
    variant("cuda", default=False, description="Train on NVIDIA GPUs")

    conflicts("platform=darwin")
    conflicts("platform=windows")

    depends_on("c", type="build")
    depends_on("rust@1.95:", type="build")
    depends_on("mpi", when="+mpi")
    # The bindings to MPI are generated with libclang.
    depends_on("llvm+clang", when="+mpi", type="build")
    # Kernels are compiled when they are first used.
    depends_on("cuda@13:", when="+cuda", type="run")

    build_directory = "pipeline"

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        env.set("CUDARC_CUDA_VERSION", "13000")
        if self.spec.satisfies("+mpi"):
            env.set("MPICC", self.spec["mpi"].mpicc)
            env.set("LIBCLANG_PATH", self.spec["llvm"].prefix.lib)

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        if self.spec.satisfies("+cuda"):
            env.set("CUDA_HOME", self.spec["cuda"].prefix)
            env.prepend_path("LD_LIBRARY_PATH", self.spec["cuda"].prefix.lib64)

    @property
    def build_args(self) -> list[str]:
        features = [name for name in ("mpi", "cuda") if self.spec.satisfies(f"+{name}")]
        return ["--locked", "--no-default-features", f"--features={','.join(features)}"]
