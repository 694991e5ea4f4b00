// Bundles the web page with its libraries, so that the installed package depends on none of them.
import { build } from 'esbuild'
import { writeLicenses } from './licenses.js'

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
  writeLicenses(OUTPUT, Object.keys(metafile.inputs))
}
