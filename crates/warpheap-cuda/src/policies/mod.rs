mod cuda_malloc;
mod cuda_pool;
mod cuda_set_limits;
mod cuda_virtual;
mod placed;
mod workspace;

pub use cuda_malloc::CudaMalloc;
pub use cuda_pool::CudaPool;
pub use cuda_set_limits::CudaSetLimits;
pub use cuda_virtual::CudaVirtual;
pub use placed::{InContext, InStreams};
pub use workspace::Workspace;
