import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

/** The licences of the libraries among a bundle's `inputs` ask that their text travel with every copy. */
export function writeLicenses(outputFolder, inputs) {
  const folders = inputs.flatMap((path) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(path)?.[0] ?? [])
  writeFileSync(join(outputFolder, 'licenses.txt'), [...new Set(folders)].map(licenseOf).join('\n\n'))
}

function licenseOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  return `${name} ${version}\n\n${readFileSync(join(folder, file), 'utf8')}`
}
