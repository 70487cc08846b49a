sources = files(
  'pen.c', 'steps.c',
  'catalog/catalog.c', 'catalog/divisions.c', 'catalog/hints.c', 'catalog/lengths.c', 'catalog/naming.c',
  'catalog/pace.c', 'catalog/profile.c', 'catalog/reading.c', 'catalog/roll.c', 'catalog/splits.c',
  'catalog/symptoms.c', 'catalog/values.c', 'catalog/verdict.c', 'catalog/wording.c',
  'init/choice.c', 'init/init.c', 'init/presets.c', 'init/streams.c',
  'inspect/json.c', 'inspect/text.c')
needs = [modules['engine']]
