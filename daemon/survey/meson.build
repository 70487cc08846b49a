fs = import('fs')

page_script = ''
foreach part : ['elements', 'charts', 'cards', 'page']
  page_script += fs.read('preview/page' / part + '.js')
endforeach
page = fs.read('preview/page/page.html')
page = page.replace('{{style}}', fs.read('preview/page/page.css')).replace('{{script}}', page_script)
# As a C string, in which two question marks could start a trigraph.
page = page.replace('\\', '\\\\').replace('"', '\\"').replace('?', '\\?').replace('\n', '\\n"\n"')

sources = files(
  'sample_run.c',
  'catalog/catalog.c', 'catalog/collector.c', 'catalog/divisions.c', 'catalog/hints.c',
  'catalog/inspection.c', 'catalog/lengths.c', 'catalog/profile.c', 'catalog/splits.c',
  'catalog/stamps.c', 'catalog/symptoms.c', 'catalog/values.c', 'catalog/warnings.c',
  'catalog/wording.c',
  'check/audit.c', 'check/blank.c', 'check/check.c', 'check/report.c',
  'init/choice.c', 'init/init.c', 'init/kinds.c', 'init/presets.c', 'init/ranking.c',
  'init/rehearsal.c', 'init/streams.c',
  'inspect/json.c', 'inspect/text.c',
  'preview/encoding.c', 'preview/frames.c', 'preview/page.c', 'preview/preview.c',
  'preview/probes.c', 'preview/selection.c', 'preview/sources.c', 'preview/windows.c')
sources += configure_file(
  input: 'preview/page/text.c.in', output: 'page_text.c', configuration: {'PAGE': page})
needs = [modules['engine'], libraries['libpng'], libraries['libsodium']]
