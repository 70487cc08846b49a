sources = files(
)
needs = [modules['engine']]
