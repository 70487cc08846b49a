# Meson's own CUDA support does not rebuild a kernel when a header changes, so nvcc is called here.

nvcc = find_program('nvcc', required: false)
if not nvcc.found()
  cuda_home = run_command('sh', '-c', 'echo "$CUDA_HOME"', check: true).stdout().strip()
  nvcc = find_program((cuda_home != '' ? [cuda_home / 'bin/nvcc'] : []) + ['/usr/local/cuda/bin/nvcc'],
    required: get_option('cuda'))
endif
if not nvcc.found()
  subdir_done()
endif

# The nvcc on PATH may be a link or a wrapper, so ask it where its toolkit is. A distribution's
# toolkit lies in the compiler's default folders instead.
cuda_include_args = []
cuda_lib_dirs = []
foreach line : run_command(nvcc, '--dryrun', '-x', 'cu', '-c', '/dev/null', check: false).stderr().split('\n')
  if line.startswith('#$ TOP=')
    cuda_top = line.substring(7)
    foreach root : [cuda_top, cuda_top / 'targets' / host_machine.cpu_family() + '-linux',
                    cuda_top / 'targets/sbsa-linux']
      if import('fs').is_file(root / 'include/cuda_runtime_api.h')
        cuda_include_args += ['-isystem', root / 'include']
        cuda_lib_dirs += [root / 'lib64', root / 'lib']
      endif
    endforeach
  endif
endforeach

cudart = cc.find_library('cudart_static', dirs: cuda_lib_dirs, required: get_option('cuda'))
cuda_version = cc.get_define('CUDART_VERSION', args: cuda_include_args,
  prefix: '#if __has_include(<cuda_runtime_api.h>)\n#include <cuda_runtime_api.h>\n#endif')
if not cudart.found() or cuda_version == '' or cuda_version.to_int() < 11080
  assert(not get_option('cuda').enabled(), 'the CUDA back end needs CUDA Toolkit 11.8 or newer')
  warning('building without CUDA: @0@ is not part of a whole toolkit, 11.8 or newer'.format(nvcc.full_path()))
  subdir_done()
endif

have_cuda = true
cuda_runtime = declare_dependency(
  compile_args: cuda_include_args,
  dependencies: [cudart, libdl, threads, cc.find_library('rt'), cc.find_library('stdc++')])

nvcc_base = [nvcc, '-std=c++17', '-O3',
  '-fmad=false', # as on the host, so that both round alike
  '-Xcompiler=-fPIC,-fvisibility=hidden,-ffp-contract=off,-Wall,-Wextra',
  '-I' + meson.project_source_root(), '-I' + meson.project_source_root() / 'proto',
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']
if get_option('werror')
  nvcc_base += ['-Werror=all-warnings', '-Xcompiler=-Werror']
endif
nvcc_command = nvcc_base + '-lineinfo'
archs = get_option('gpu_archs') # Meson reserves the option names that start with cuda_
foreach arch : archs
  nvcc_command += '-gencode=arch=compute_@0@,code=sm_@0@'.format(arch)
endforeach
nvcc_command += '-gencode=arch=compute_@0@,code=compute_@0@'.format(archs[-1])

cuda_sources += ['baseline', 'gather', 'resample', 'stages']
kernel_sources += files('backend.c', 'driver.c', 'memory.c', 'queue.c')
