import { inspect } from 'node:util'
import { afterEach, expect, test, vi } from 'vitest'
import { loadConfig } from '../../dist/shared/config/load.js'
import { SetupError } from '../../dist/shared/setup-error.js'
import { createProject } from '../support/project.ts'

afterEach(() => vi.unstubAllEnvs())

async function refusal(text) {
  const project = createProject({ 'toolfleet.yaml': text })
  const error = await loadConfig(project.config, 'server').catch((thrown) => thrown)
  expect(error).toBeInstanceOf(SetupError)
  return { error, message: error.message.replace(project.config, 'FILE') }
}

test.each([
  ['pool: {}', 'FILE:1:1: the config has an unknown key "pool". Did you mean "pools"?'],
  [
    'pools:\n  a:\n    max_threads: 2',
    'FILE:3:5: pools.a has an unknown key "max_threads". Did you mean "maxThreads"?',
  ],
  ['audit: {path: a}', 'FILE:1:9: audit has an unknown key "path". Known: file.'],
  ['nats: {server: a}', 'FILE:1:8: nats has an unknown key "server". Did you mean "servers"?'],
  ['- a', 'FILE:1:1: the config must be a map of keys, not a list.'],
  ['jobs: yes', 'FILE:1:1: jobs must be true or false, not text.'],
  ['mode: nativ', 'mode must be native or code or both. Did you mean "native"?'],
  ['pools: {a: {plugins: ./t.ts}}', 'pools.a.plugins must be a list, not text. Write a list as [a, b].'],
  ['pools: {a: {plugins: [x, {config: {}}]}}', 'FILE:1:26: pools.a.plugins[1] needs the key "name".'],
  ['limits: {graceMs: 2s}', 'limits.graceMs must be a whole number, not text. Write digits only'],
  ['limits: {graceMs: 1.5}', 'limits.graceMs must be a whole number, not 1.5.'],
  ['limits: {timeoutMs: 2147483648}', 'limits.timeoutMs must be at most 2147483647, not 2147483648.'],
  ['limits: {maxDepth: 1001}', 'limits.maxDepth must be at most 1000, not 1001.'],
  ['tools: {t: {maxConcurrent: 0}}', 'tools.t.maxConcurrent must be at least 1, not 0.'],
  ['pools: {a: {minThreads: 17}}', 'pools.a.minThreads is 17, more than maxThreads (16).'],
  ['namespace: a.b', 'namespace must be 1 to 64 letters, digits, "-" or "_"'],
  ['pools:\n  ok:\n  "a>":', 'FILE:3:3: pools has the name "a>", which must be 1 to 64 letters'],
  ['nats: {servers: a, tls: {cert: c}}', 'nats.tls needs "key" beside "cert".'],
  ['scopes: {base: , a: {parent: bsae}}', 'scopes.a.parent names the unknown scope "bsae". Did you mean "base"?'],
  ['scopes: {a: {parent: b}, b: {parent: a}}', 'scopes.a.parent leads in a circle: a -> b -> a.'],
  ['http: {tokens: [{token: t, scope: toString}]}', 'http.tokens[0].scope names the unknown scope "toString".'],
  ['http: {tokens: [{token: t, scope: }]}', 'http.tokens[0].scope has no value.'],
  ['http: {tokens: [{token: t}, {token: t}]}', 'http.tokens[1] has the same token as http.tokens[0].'],
  ['http: {tokens: [{token: "${A-B}"}]}', 'http.tokens[0].token has a malformed variable.'],
  ['http: {tokens: [{token: ${A}}]}', 'a variable inside [ ] or { } needs quotes'],
  ['jobs: true\njobs: false', 'FILE:2:1: invalid YAML: the key "jobs" appears twice.'],
  ['pools:\n\ta: {}', 'FILE:2:1: invalid YAML: this line is indented with a tab.'],
  ['mode:\u00a0code\njobs: true', 'FILE:1:1: invalid YAML: this line holds a no-break space.'],
  ['jobs: true\n---\njobs: false', 'FILE:2:1: invalid YAML: a second document starts here.'],
  ['coordinator: {plugins: [{name: p, config: &a {b: *a}}]}', 'coordinator.plugins[0].config.b contains itself.'],
])('%j is refused with its place and cause', async (text, expected) => {
  expect((await refusal(text)).message).toContain(expected)
})

test('a file that is not UTF-8 is refused rather than misread', async () => {
  for (const bytes of [Buffer.from('\ufeffjobs: true', 'utf16le'), Buffer.from('audit: {file: é}', 'latin1')]) {
    expect((await refusal(bytes)).message).toMatch(/^FILE is not UTF-8 text.*Save it as UTF-8/)
  }
})

test('a missing file or a folder says what to do', async () => {
  const project = createProject()
  await expect(loadConfig(project.config, 'worker')).rejects.toThrow('Create one with "toolfleet init"')
  await expect(loadConfig(project.directory, 'worker')).rejects.toThrow('is a folder')
})

test('a token whose variable is empty is refused', async () => {
  vi.stubEnv('TF_TOKEN', '')
  const { message } = await refusal('http: {tokens: [{token: "${TF_TOKEN}"}]}')
  expect(message).toContain('http.tokens[0].token must not be empty. Its value comes from TF_TOKEN.')
})

test.each([
  'nats: {servers: a, password: *hunter2}',
  'nats: {servers: a, password: !hunter2 }',
  'nats: {servers: a, password: x,hunter2}',
  'nats: {servers: a, password:hunter2}',
  'nats: {servers: a, password: "\\hunter2"}',
  'nats:\n  password: |hunter2\n',
  'nats:\n  password: "a"hunter2\n',
  'nats:\n  password: @hunter2\n',
  '%hunter2\n---\n',
  'http: {tokens: [hunter2]}',
  'http: {tokens: [{token: hunter2}, {token: hunter2}]}',
  'http: {port: "${TF_SECRET}"}',
  'mode: ${TF_SECRET}',
  'pools: {a: {env: {KEY=hunter2}}}',
])('the error for %j holds no secret', async (text) => {
  vi.stubEnv('TF_SECRET', 'hunter2')
  expect(inspect((await refusal(text)).error)).not.toContain('unter2')
})
