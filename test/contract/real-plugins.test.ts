import { existsSync } from 'node:fs'
import { createCoordinator } from 'toolfleet'
import { textOf } from 'toolfleet/testing'
import { beforeAll, expect, test } from 'vitest'
import { startBroker } from '../support/broker.ts'
import { onCleanup } from '../support/cleanup.ts'
import { spawnCli } from '../support/cli.ts'
import { gist } from '../support/fleet.ts'
import { createProject } from '../support/project.ts'

const PACKAGES = [
  'fs-local',
  'fs-observation-policy',
  'subprocess-local',
  'shell-env',
  'bash-local',
  'tool-fs',
  'tool-bash',
]
const plugins = [
  ...PACKAGES.map((name) => `@deepseek-ai/dsh-${name}`),
  { name: '@deepseek-ai/dsh-tool-fs-search', config: { sampleOverCapGlobResults: false } },
]

let fleet
let remote
let ann
let bob
const call = (agent, name, args, options?) => fleet.call(name, args, { agent, ...options })
const bash = (agent, command, options?) => call(agent, 'bash', { command, description: 'Run it' }, options)

// The coordinator's folder has none of the files, as on another machine.
beforeAll(async () => {
  const config = { nats: (await startBroker()).url, pools: { coding: { plugins, affinity: 'agent', maxThreads: 2 } } }
  remote = createProject({
    'toolfleet.yaml': config,
    'ann/notes.txt': 'apples\npears\n',
    'ann/src/a.ts': 'const fruit = "apples"\n',
    'bob/notes.txt': 'bricks\n',
    'bob/src/b.ts': 'const stuff = "bricks"\n',
  })
  spawnCli(['worker'], { cwd: remote.directory })
  fleet = await createCoordinator(createProject({ 'toolfleet.yaml': config }).config)
  onCleanup(() => fleet.close())
  ann = fleet.createAgent({ cwd: 'ann' })
  bob = fleet.createAgent({ cwd: 'bob' })
})

test('the tools are listed, with their guidance in the prompt', async () => {
  const { tools, sections } = await fleet.ctx.systemPrompt.assemble({ scope: ann })
  const names = ['bash', 'edit', 'glob', 'grep', 'read', 'write']
  expect(tools.map(({ name }) => name)).toEqual(names)
  expect(sections.map(({ name }) => name)).toEqual(expect.arrayContaining(names.map((name) => `tool:${name}`)))
})

test("read gives each agent its own folder's file, and a card", async () => {
  const args = { file_path: 'notes.txt' }
  const [anns, bobs] = await Promise.all([call(ann, 'read', args), call(bob, 'read', args)])
  expect([textOf(anns), textOf(bobs)]).toEqual([expect.stringContaining('pears'), expect.stringContaining('bricks')])
  expect(fleet.present('read', args, anns)).toMatchObject({ card: 'read', totalLines: 2 })
  expect(gist(await call(ann, 'read', { file_path: 'gone.txt' }))).toBe('FS_NOT_FOUND')
})

test('edit needs a read by the same agent, of the file as it is now', async () => {
  const file_path = remote.path('shared.txt')
  const edit = (agent, old_string, new_string) => call(agent, 'edit', { file_path, old_string, new_string })
  remote.write({ 'shared.txt': 'one\n' })
  await call(ann, 'read', { file_path })
  expect(gist(await edit(bob, 'one', 'two'))).toBe('FS_NOT_OBSERVED')

  await call(bob, 'read', { file_path })
  expect(await edit(ann, 'one', 'three')).toMatchObject({ isError: false })
  expect(gist(await edit(bob, 'three', 'four'))).toBe('FS_STALE_VERSION')
  expect(remote.read('shared.txt')).toBe('three\n')
})

test('write makes a new file, and does not replace one that the agent has not read', async () => {
  expect(await call(bob, 'write', { file_path: 'new/é.txt', content: 'made' })).toMatchObject({ isError: false })
  expect(remote.read('bob/new/é.txt')).toBe('made')
  expect(gist(await call(ann, 'write', { file_path: 'src/a.ts', content: '' }))).toBe('FS_NOT_OBSERVED')
  expect(remote.read('ann/src/a.ts')).toContain('apples')
})

test("glob and grep search each agent's folder", async () => {
  expect(textOf(await call(ann, 'glob', { pattern: '**/*.ts' }))).toBe('src/a.ts')
  expect(textOf(await call(bob, 'glob', { pattern: '**/*.ts' }))).toBe('src/b.ts')
  expect(textOf(await call(ann, 'grep', { pattern: 'apples' }))).toMatch(/^Found 2 matches/)
  expect(textOf(await call(bob, 'grep', { pattern: 'apples' }))).toMatch(/^No matches/)
})

test("bash runs in each agent's folder, and a failing command is a value", async () => {
  expect(textOf(await bash(ann, 'pwd'))).toContain(remote.path('ann'))
  expect(await bash(bob, 'cat notes.txt; exit 3')).toMatchObject({
    value: { exitCode: 3, stdout: { text: 'bricks\n' } },
  })
})

test('a cancelled bash call has ended its command, and the agent still has what it read', async () => {
  await call(ann, 'read', { file_path: 'notes.txt' })
  const controller = new AbortController()
  const running = bash(ann, 'echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 60', { signal: controller.signal })
  await expect.poll(() => existsSync(remote.path('ann/pid')), { timeout: 10_000 }).toBe(true)
  controller.abort()
  expect(gist(await running)).toBe('ABORTED')
  expect(() => process.kill(Number(remote.read('ann/pid')), 0)).toThrow('ESRCH')
  const edit = { file_path: 'notes.txt', old_string: 'pears', new_string: 'plums' }
  expect(await call(ann, 'edit', edit)).toMatchObject({ isError: false })
})

test('a cwd that the worker does not have is a clear error', async () => {
  expect((await bash(fleet.createAgent({ cwd: 'absent' }), 'pwd')).error).toMatchObject({
    message: expect.stringContaining(`cwd "${remote.path('absent')}" is not a directory on worker`),
    info: { code: 'INVALID_CWD' },
  })
})
