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
  'catalog/catalog.c', 'catalog/collection.c', 'catalog/diagnosis.c', 'catalog/episode.c',
  'catalog/profile.c', 'catalog/scan.c', 'catalog/warnings.c',
  'check/check.c', 'check/report.c', 'check/rows.c',
  'init/choice.c', 'init/init.c', 'init/presets.c', 'init/streams.c',
  'inspect/json.c', 'inspect/text.c',
  'preview/encoding.c', 'preview/episode.c', 'preview/excerpt.c', 'preview/frames.c',
  'preview/page.c', 'preview/preview.c', 'preview/raw_outputs.c')
sources += configure_file(
  input: 'preview/page/text.c.in', output: 'page_text.c', configuration: {'PAGE': page})
needs = [modules['engine'], libraries['libpng'], libraries['libsodium']]
