// Compiles the package into dist/, and derives the config's validator and editor schema from its one schema.
// `--unbundled` leaves one module for each source file, which makes a profile easier to read.
import { execFileSync, spawnSync } from 'node:child_process'
import { chmodSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join, resolve } from 'node:path'
import { Ajv } from 'ajv'
import standaloneCode from 'ajv/dist/standalone/index.js'
import { buildConsole } from './build-console.js'
import { bundle } from './bundle.js'

process.chdir(join(import.meta.dirname, '..'))

rmSync('dist', { recursive: true, force: true })

const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc')
const { status } = spawnSync(process.execPath, [tsc], { stdio: 'inherit' })

await buildConsole()

const { CONFIG_SCHEMA } = await import('../dist/shared/config/schema.js')
const schema = JSON.parse(JSON.stringify(CONFIG_SCHEMA))

const ajv = new Ajv({ allErrors: true, allowUnionTypes: true, ownProperties: true, code: { source: true, esm: true } })
writeFileSync('dist/shared/config/validate.js', standaloneCode(ajv, ajv.compile(schema)))

const published = { $schema: 'http://json-schema.org/draft-07/schema#', title: 'toolfleet.yaml', ...asWritten(schema) }
writeFileSync('toolfleet.schema.json', `${JSON.stringify(published, null, 2)}\n`)

if (!process.argv.includes('--unbundled')) await bundle()
removeUnusedTypes()

chmodSync('dist/cli/main.js', 0o755)
process.exitCode = status ?? 1

/** Keeps only the declarations that the entry points lead to. The others would be published, and of use to no one. */
function removeUnusedTypes() {
  const typesIn = (folder) =>
    readdirSync(folder, { recursive: true })
      .filter((file) => file.endsWith('.d.ts'))
      .map((file) => resolve(folder, file))
  const args = [tsc, '--ignoreConfig', '--module', 'nodenext', '--listFilesOnly', ...typesIn('dist/api')]
  const listed = execFileSync(process.execPath, args, { encoding: 'utf8' }).split(/\r?\n/)
  const used = new Set(listed.map((file) => resolve(file)))
  for (const file of typesIn('dist')) if (!used.has(file)) rmSync(file)
}

/** An editor sees the file before the loader fills in variables, reads empty sections and takes numbers as text. */
function asWritten({ description, default: fallback, ...schema }) {
  if (schema.items) schema.items = asWritten(schema.items)
  if (schema.additionalProperties) schema.additionalProperties = asWritten(schema.additionalProperties)
  for (const [key, child] of Object.entries(schema.properties ?? {})) schema.properties[key] = asWritten(child)

  const notes = { description, default: fallback }
  if (!schema.type) return notes
  if (schema.type === 'object' || schema.type === 'array' || schema.required) {
    return { ...notes, ...schema, type: [schema.type, 'null'].flat() }
  }
  if (schema.type === 'string' && !schema.enum) schema.type = ['string', 'number', 'boolean']
  return { ...notes, anyOf: [schema, { type: 'string', pattern: '\\$\\{[A-Za-z_]' }] }
}
