import { rmSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { gate, gist, plugin, startFleet, WAYS } from '../support/fleet.ts'

const inline = { way: 'in process' } as const
const withPolicy = { coordinator: { plugins: ['./policy.ts'] } }
const version = (n, more = '') => plugin(`tool('version', () => ${n}); ${more}`)
/** Holds a plugin's `apply` for as long as the test's listener takes. */
const HOLD = `await ctx.parallel('test/hold')`

function holdApply(fleet) {
  const [reached, released] = [gate(), gate()]
  fleet.ctx.on('test/hold', () => {
    reached.open()
    return released.opened
  })
  return { reached: reached.opened, release: released.open }
}

test.each(WAYS)('%s, a running call finishes on the old code, and the next runs the new', async (way) => {
  const source = (n) =>
    plugin(
      `tool('version', async ({ wait }, exec) => {
        exec.progress({ message: 'started' })
        while (wait && !existsSync(wait)) await new Promise((resolve) => setTimeout(resolve, 10))
        return ${n}
      }, { output: { schema: { type: 'number' }, render: (_args, value) => [{ type: 'text', text: value + ' by ${n}' }] } })`,
      `import { existsSync } from 'node:fs'`,
    )
  const { fleet, worker, project } = await startFleet({ 'tools.ts': source(1) }, { way })
  const started = gate()
  const running = fleet.call('version', { wait: project.path('go') }, { onProgress: started.open })
  await started.opened

  project.write({ 'tools.ts': source(2) })
  await worker?.reload()
  // The coordinator hears through the broker that the old process is draining.
  if (worker) await expect.poll(async () => gist(await fleet.call('version', {})), { timeout: 10_000 }).toBe(2)
  await fleet.reload()
  const next = await fleet.call('version', {})
  project.write({ go: '' })
  expect(next.content[0].text).toBe('2 by 2')
  expect((await running).content[0].text).toBe('1 by 1')
})

test.each([
  ['policy.mjs', 'rule.mjs', 'export default '],
  ['policy.js', 'rule.js', 'export default '],
  ['policy.js', 'mapped.js', 'export default '],
  ['policy.ts', 'rule.mjs', 'export default '],
  ['policy.mjs', 'rule.cjs', 'module.exports = '],
  ['policy.mts', 'rule.json', ''],
])('a reload reads %s and the %s that it imports again, and lists both as sources', async (policy, rule, prefix) => {
  const files = (n) => ({
    [policy]: plugin(
      `ctx.tools.guard(() => 'policy ${n}, ' + rule)`,
      `import rule from '${rule === 'mapped.js' ? '#rule' : `./${rule}`}'`,
    ),
    [rule]: `${prefix}"rule ${n}"`,
  })
  const { fleet, project } = await startFleet(
    { 'package.json': { type: 'module', imports: { '#rule': './mapped.js' } }, ...files(1) },
    { config: { pools: {}, coordinator: { plugins: [`./${policy}`] } } },
  )
  expect(gist(await fleet.call('any', {}))).toBe('policy 1, rule 1')
  project.write(files(2))
  await fleet.reload()
  expect(gist(await fleet.call('any', {}))).toBe('policy 2, rule 2')
  expect(fleet.sourceFiles()).toEqual([project.config, project.path(policy), project.path(rule)])
})

test.each(WAYS.slice(1))('%s, after a failed reload a new thread or process runs the old code', async (way) => {
  const tools = plugin(
    `tool('version', async () => [eager, (await import('./lazy.ts')).lazy])
     tool('end_thread', () => process.exit(1))
     tool('end_process', () => process.kill(process.pid, 'SIGKILL') && new Promise(() => {}))`,
    `import { eager } from './eager.mjs'`,
  )
  const { fleet, worker, project } = await startFleet(
    { 'tools.ts': tools, 'eager.mjs': 'export const eager = 1', 'lazy.ts': 'export const lazy = 1' },
    { way },
  )
  project.write({ 'tools.ts': 'broken (', 'lazy.ts': 'export const lazy = 2' })
  rmSync(project.path('eager.mjs'))
  await expect((worker ?? fleet).reload()).rejects.toThrow('plugin "./tools.ts" failed to load')

  for (const crash of ['end_thread', 'end_process']) {
    expect(gist(await fleet.call(crash, {}))).toBe('WORKER_LOST')
    expect(gist(await fleet.call('version', {}))).toEqual([1, 1])
  }
  expect((worker ?? fleet).sourceFiles()).toContain(project.path('lazy.ts'))
})

test('calls that were queued at a reload run on the new definition, if their arguments fit it', async () => {
  const hold = `tool('hold', (_args, exec) => new Promise((resolve) => {
    exec.signal.addEventListener('abort', () => resolve(null))
    exec.progress({ message: 'started' })
  }))`
  const { fleet, project } = await startFleet(
    { 'tools.ts': version(1, hold) },
    {
      config: {
        pools: { default: { plugins: ['./tools.ts'], maxThreads: 1 } },
        limits: { perAgent: { perMinute: 3 } },
      },
    },
  )
  const [agent, started, controller] = [fleet.createAgent(), gate(), new AbortController()]
  const held = fleet.call('hold', {}, { agent, signal: controller.signal, onProgress: started.open })
  await started.opened
  const queued = [{ n: 1 }, { n: 'one' }].map((args) => fleet.call('version', args, { agent }))

  project.write({ 'tools.ts': plugin(`tool('version', () => 2, { parameters: { n: { type: 'number' } } })`) })
  await fleet.reload()
  const results = await Promise.all(queued)
  controller.abort()
  expect([...results, await held].map(gist)).toEqual([2, 'INVALID_ARGS', 'ABORTED'])
})

test('no call reaches the new code of a pool while its reload can still fail', async () => {
  const slow = (n) => plugin(`tool('version', () => new Promise((resolve) => setTimeout(resolve, 20, ${n})))`)
  const pools = { default: { plugins: ['./tools.ts'], maxThreads: 1 }, other: { plugins: ['./other.ts'] } }
  const { fleet, project } = await startFleet({ 'tools.ts': slow(1), 'other.ts': plugin('') }, { config: { pools } })
  project.write({
    'tools.ts': slow(2),
    'other.ts': plugin(`await new Promise((resolve) => setTimeout(resolve, 700)); throw new Error('late')`),
  })
  let failure
  void fleet.reload().catch((error) => (failure = error))
  const seen = new Set()
  for (;;) {
    for (const result of await Promise.all([1, 2, 3].map(() => fleet.call('version', {})))) seen.add(gist(result))
    if (failure) break
  }
  expect([...seen]).toEqual([1])
})

describe('the old tools and policy go on serving after a reload with', () => {
  const guard = plugin(`ctx.tools.guard((exec) => (exec.arguments.bad ? 'denied' : undefined))`)
  const config = { ...withPolicy, scopes: { reader: { allow: ['version'] } }, limits: { startMs: 1000 } }

  test.each([
    ['a policy that throws', { 'tools.ts': version(2), 'policy.ts': plugin(`throw new Error('no')`) }, 'start: no'],
    ['an apply that never ends', { 'tools.ts': version(2, 'await new Promise(() => {})') }, 'limits.startMs'],
    ['a scope in use that names a removed tool', { 'tools.ts': plugin('') }, 'unknown tool "version"'],
    ['a broken config', { 'toolfleet.yaml': 'pols: {}' }, 'pols'],
    ['a setting that needs a restart', { 'toolfleet.yaml': 'namespace: other' }, 'cannot change "namespace"'],
  ])('%s', async (_title, change, message) => {
    const { fleet, project, configure } = await startFleet(
      { 'tools.ts': version(1), 'policy.ts': guard },
      { ...inline, config },
    )
    const agent = fleet.createAgent({ scope: 'reader' })
    project.write(change)
    await expect(fleet.reload()).rejects.toThrow(message)
    expect(gist(await fleet.call('version', {}, { agent }))).toBe(1)
    expect(gist(await fleet.call('version', { bad: true }, { agent }))).toBe('denied')

    project.write({ 'tools.ts': version(3), 'policy.ts': guard })
    configure({})
    await fleet.reload()
    expect(gist(await fleet.call('version', {}, { agent }))).toBe(3)
  })
})

test('calls are refused if the old plugins cannot start again either, until a reload succeeds', async () => {
  const { fleet } = await startFleet(
    { 'tools.ts': version(1), 'policy.ts': plugin(HOLD) },
    { ...inline, config: withPolicy },
  )
  const mend = fleet.ctx.on('test/hold', () => Promise.reject(new Error('the database is down')))
  await expect(fleet.reload()).rejects.toThrow('failed to start')
  expect(gist(await fleet.call('version', {}))).toBe('POLICY_UNAVAILABLE')
  mend()
  await fleet.reload()
  expect(gist(await fleet.call('version', {}))).toBe(1)
})

test('the files of a failed reload are sources, so that mending a new one is noticed', async () => {
  const { fleet, project } = await startFleet({ 'tools.ts': version(1) }, inline)
  project.write({ 'tools.ts': plugin('', `import './new.ts'`), 'new.ts': 'broken (' })
  await expect(fleet.reload()).rejects.toThrow('new.ts:1:')
  expect(fleet.sourceFiles()).toContain(project.path('new.ts'))
})

test('during a reload, callers see the old tools whole, and their calls wait for the new policy', async () => {
  const { fleet, project } = await startFleet(
    { 'tools.ts': version(1), 'policy.ts': plugin('') },
    { ...inline, config: { ...withPolicy, scopes: { reader: { allow: ['version'] } } } },
  )
  const hold = holdApply(fleet)
  const lists = []
  fleet.ctx.on('tools/change', () => lists.push(fleet.ctx.tools.schemas().length))
  project.write({
    'tools.ts': plugin(`${HOLD}; tool('added', () => 0)
      tool('version', () => 2, { finalizeContent: (_exec, { content }) => [...content, { type: 'text', text: 'end' }] })`),
    'policy.ts': plugin(
      `const names = ctx.tools.schemas().map(({ name }) => name); ctx.tools.guard(() => 'saw ' + names)`,
    ),
  })
  const reloading = fleet.reload()
  await hold.reached

  const agent = fleet.createAgent({ scope: 'reader' })
  expect(fleet.ctx.tools.schemas(agent).map(({ name }) => name)).toEqual(['version'])
  const waiting = fleet.call('version', {}, { agent })
  hold.release()
  await reloading
  expect((await waiting).content.map(({ text }) => text)).toEqual(['Error: saw added,version', 'end'])
  expect(lists).toEqual([2])
})

test("a reload keeps the order of the config's listeners, guards and prompt sections and the program's", async () => {
  const policy = plugin(`
    const note = (name) => async (_exec, next) => { ctx.emit('test/note', name); return next() }
    ctx.on('tools/pre-execute', note('config'))
    ctx.on('tools/pre-execute', note('config first'), { prepend: true })
    ctx.tools.guard(() => 'config guard')
    ctx.systemPrompt.section({ name: 'a', order: 1, text: 'config' })`)
  const { fleet } = await startFleet({ 'policy.ts': policy }, { config: { pools: {}, ...withPolicy } })
  const notes = []
  const note = (name) => (_exec, next) => notes.push(name) && next()
  fleet.ctx.on('test/note', (name) => notes.push(name))
  fleet.ctx.on('tools/pre-execute', note('program'))
  fleet.ctx.on('tools/pre-execute', note('program first'), { prepend: true })
  fleet.ctx.tools.guard(() => 'program guard')
  fleet.ctx.systemPrompt.section({ name: 'b', order: 1, text: 'program' })

  const observe = async () => [gist(await fleet.call('any', {})), await fleet.prompt(), ...notes.splice(0)]
  const expected = ['config guard', 'config\n\nprogram', 'program first', 'config first', 'config', 'program']
  expect(await observe()).toEqual(expected)
  await fleet.reload()
  expect(await observe()).toEqual(expected)
})

test('a reload applies new scopes to existing agents, and a scope that is gone admits nothing', async () => {
  const { fleet, configure } = await startFleet(
    { 'tools.ts': version(1, `tool('other', () => 0)`) },
    { ...inline, config: { scopes: { reader: { allow: ['version'] } } } },
  )
  const agent = fleet.createAgent({ scope: 'reader' })
  const visible = () => fleet.ctx.tools.schemas(agent).map(({ name }) => name)
  configure({ scopes: { reader: { deny: ['version'] } } })
  await fleet.reload()
  expect(visible()).toEqual(['other'])
  configure({ scopes: {} })
  await fleet.reload()
  expect(visible()).toEqual([])
})

test('a call from an apply is refused, at start-up and in a reload, because the policy is not whole yet', async () => {
  const tools = version(
    1,
    `const early = await ctx.tools.execute({ name: 'version', arguments: {} }); tool('early', () => early)`,
  )
  const { fleet } = await startFleet({ 'tools.ts': tools }, inline)
  expect(gist(gist(await fleet.call('early', {})))).toBe('POLICY_UNAVAILABLE')
  await fleet.reload()
  expect(gist(gist(await fleet.call('early', {})))).toBe('POLICY_UNAVAILABLE')
})

test('a disposer that never ends holds up neither a reload nor closing', async () => {
  const { fleet, project } = await startFleet(
    { 'tools.ts': version(1, 'ctx.effect(() => () => new Promise(() => {}))') },
    { ...inline, config: { limits: { startMs: 500 } } },
  )
  project.write({ 'tools.ts': version(2) })
  await fleet.reload()
  expect(gist(await fleet.call('version', {}))).toBe(2)
  await fleet.close()
})

test('a reload can add a pool, move a tool to it and drop the old one', async () => {
  const { fleet, configure } = await startFleet({
    'tools.ts': plugin(`tool('where', () => process.env.WHERE ?? 'old')`),
  })
  expect(gist(await fleet.call('where', {}))).toBe('old')
  configure({ pools: { other: { plugins: ['./tools.ts'], env: { WHERE: 'new' } } } })
  await fleet.reload()
  expect(gist(await fleet.call('where', {}))).toBe('new')
})
