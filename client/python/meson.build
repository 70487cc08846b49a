subdir('robocached')
