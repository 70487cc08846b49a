# The package is assembled whole in the build folder, so that tests import it from there.
package_dir = python.get_install_dir(pure: false) / 'robocached'
package_files = [
  '__init__.py', '__main__.py', '_arrays.py',
  '_cuda.py', '_dlpack.py', '_errors.py', '_frameworks.py', '_host.py',
  '_loader.py', '_native.pyi', '_normalizer.py', '_progress.py', '_relative.py', '_rotations.py',
  '_spec.py', '_stages.py', 'ops.py', 'py.typed']
foreach file : package_files
  custom_target(file, input: file, output: file, command: ['cp', '@INPUT@', '@OUTPUT@'],
    install: true, install_dir: package_dir, install_tag: 'python-runtime')
endforeach

# Inside the package, so that a loader finds its own daemon whatever PATH says.
executable('robocached-daemon', main_source, dependencies: modules['commands'],
  # Not `install_rpath`, which meson-python ignores under a Meson before 1.6.
  link_args: fetched ? '-Wl,-rpath,$ORIGIN/libs' : [],
  install: true, install_dir: package_dir, install_tag: 'python-runtime')
if fetched
  install_subdir(meson.project_source_root() / '.libraries/lib', strip_directory: true,
    exclude_files: linker_names, install_dir: package_dir / 'libs', install_tag: 'python-runtime')
endif

# By hand, since Meson knows the stable ABI only from 1.3 on.
shared_module('_native',
  '../native/client.c', '../native/copy.c',
  '../native/dlpack.c', '../native/kernels.c', '../native/module.c', '../native/native.c',
  name_prefix: '',
  name_suffix: 'abi3.so',
  c_args: '-DPy_LIMITED_API=0x030A0000',
  # The process may hold another CUDA runtime, or librobocached itself.
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: [client, kernels,
    python.dependency().partial_dependency(compile_args: true, includes: true).as_system()],
  install: true, install_dir: package_dir, install_tag: 'python-runtime')
