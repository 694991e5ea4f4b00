import { expect, test } from 'vitest'
import { startBroker } from '../support/broker.ts'
import { runCli, spawnNode, CLI } from '../support/cli.ts'
import { createProject } from '../support/project.ts'

const withPlugin = (name) => ({ pools: { default: { plugins: [name] } } })

const project = createProject({
  'toolfleet.yaml': 'limits: {maxPayloadBytes: 100}',
  'typo.yaml': 'pool: {}',
  'missing.yaml': withPlugin('./absent.ts'),
  'throws.yaml': withPlugin('./throws.ts'),
  'throws.ts': `export function apply() { throw new Error('no licence') }`,
  'no-output.yaml': withPlugin('./no-output.ts'),
  'no-output.ts': `export const inject = ['tools']
    export const apply = (ctx) => { ctx.tools.register({ name: 'bare', description: '', parameters: {}, execute() {} }) }`,
})

async function expectRefusal(args, cause, input = '') {
  const { code, stdout, stderr } = await runCli(args, { cwd: project.directory, input })
  expect(stderr).toMatch(cause)
  expect(stderr).toMatch(/^error: /)
  expect(stderr).not.toMatch(/^\s+at /m)
  expect([code, stdout]).toEqual([2, ''])
}

test.each([
  [['cal'], 'Did you mean call?'],
  [['call'], "missing required argument 'name'"],
  [['call', 'a', '{path: 1}'], 'The arguments are not valid JSON'],
  [['call', 'a', '-'], 'not valid JSON: they are empty'],
  [['call', 'a', '--scope', 'nobody'], 'nobody'],
  [['init', '--preset', 'cooking'], 'Allowed choices are coding'],
  [['tools', '-c', 'absent.yaml'], 'There is no config file at'],
  [['tools', '-c', 'typo.yaml'], 'typo.yaml:1:1: the config has an unknown key "pool"'],
  [['tools', '-c', 'missing.yaml'], 'absent.ts'],
  [['tools', '-c', 'throws.yaml'], /throws\.ts.*no licence/],
  [['tools', '-c', 'no-output.yaml'], /bare.*output/],
  [['worker'], 'nats'],
  [['worker', '-c', 'missing.yaml', '--pool', 'gpu'], 'has no pool "gpu". Known: default.'],
])('%j exits 2 with one message and no stack', (args, cause) => expectRefusal(args, cause))

test('stdin that is too large or not UTF-8 is refused', async () => {
  await expectRefusal(['call', 'a', '-'], 'limits.maxPayloadBytes (100 bytes)', `"${'a'.repeat(100)}"`)
  await expectRefusal(['call', 'a', '-'], 'not UTF-8', Buffer.from('"é"', 'latin1'))
})

test('a broker that is down is named', async () => {
  const broker = await startBroker()
  await broker.stop()
  project.write({ 'down.yaml': { nats: broker.url, pools: { default: {} } } })
  await expectRefusal(['call', 'a', '-c', 'down.yaml'], `127.0.0.1:${broker.port}`)
})

test('--help lists the commands without loading what runs them', async () => {
  const hooks = `export function load(url, context, next) {
    if (/\\/cordis\\//.test(url)) throw new Error('loaded ' + url)
    return next(url, context)
  }`
  project.write({
    'hooks.mjs': hooks,
    'register.mjs': `import { register } from 'node:module'\nregister('./hooks.mjs', import.meta.url)`,
  })
  const run = (...args) => spawnNode(['--import', './register.mjs', CLI, ...args], { cwd: project.directory }).exited
  expect(await run('--help')).toMatchObject({ code: 0, stdout: expect.stringMatching(/init.*call.*tools.*worker/s) })
  expect((await run('tools')).stderr).toContain('loaded file:')
})
