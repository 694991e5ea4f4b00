// Bundles the web page with its libraries, so that the installed package depends on none of them.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'

const OUTPUT = 'dist/console'

export async function buildConsole() {
  const { metafile } = await build({
    entryPoints: ['console/main.tsx', 'console/styles.css', 'console/index.html', 'console/icon.svg'],
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: OUTPUT,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    metafile: true,
    logLevel: 'warning',
  })
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  )
  writeFileSync(join(OUTPUT, 'licenses.txt'), [...new Set(folders)].map(licenseOf).join('\n\n'))
}

/** The libraries' licences ask that their text travel with every copy. */
function licenseOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  return `${name} ${version}\n\n${readFileSync(join(folder, file), 'utf8')}`
}
