python = import('python').find_installation()
subdir('robocached')
