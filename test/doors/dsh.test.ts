import { beforeAll, describe, expect, test } from 'vitest'
import { startDsh } from './dsh-harness.ts'
import { createRemoteProject, createToolProject, register, TOOLS } from './fixture.ts'

const POLICY = `
export function apply(ctx) {
  ctx.on('tools/pre-execute', (exec, next) => (exec.arguments.ask ? { kind: 'ask', reason: 'the fleet wonders' } : next()))
}
`

const WITH_FINISH = TOOLS.replace(
  "  tool('spin'",
  `  tool('finish', {}, text, (_args, exec) => {
    exec.deferContext({ id: 'm', role: 'user', content: [], source: { kind: 'plugin' } })
    exec.concludeTurn()
    return 'over'
  }, { finalizeContent: (_exec, { content }) => [...content, { type: 'text', text: 'finalized' }] })
  tool('spin'`,
)

describe('with a pool on a remote worker', () => {
  let project
  let dsh
  beforeAll(async () => {
    const coordinator = { plugins: ['./recorder.js', './policy.js'] }
    project = await createRemoteProject(
      { coordinator },
      { 'policy.js': POLICY, 'tools.js': WITH_FINISH, 'work/a.txt': '' },
    )
    dsh = await startDsh(project)
    await dsh.offload()
  })

  test("a tool runs on the worker in the session's directory, and DSH renders its value", async () => {
    const agent = await dsh.createAgent('session-1', project.path('work'))
    const { value, content } = await dsh.call('where', {}, { agent })
    expect(value).toMatchObject({ isMainThread: false, cwd: project.path('work') })
    expect(value.pid).not.toBe(process.pid)
    expect(content).toEqual([{ type: 'text', text: JSON.stringify(value) }])
  })

  test("DSH's other tools stay in DSH", async () => {
    register(dsh.ctx, 'local', { execute: async () => process.pid })
    expect((await dsh.call('local')).value).toBe(process.pid)
  })

  test("arguments are checked, and a failure passes DSH's post-execute", async () => {
    const reviewed: string[] = []
    const stop = dsh.ctx.on(
      'tools/post-execute',
      (_exec, result, next) => (reviewed.push(result.error.message), next()),
    )
    expect((await dsh.call('add', { a: 'two' })).error.info.code).toBe('INVALID_ARGS')
    await dsh.call('fail')
    stop()
    expect(reviewed).toEqual(['invalid arguments: "a" must be a number', 'it broke'])
  })

  test('contexts and the end of the turn reach DSH, and content is finalized once', async () => {
    const result = await dsh.call('finish')
    expect(result).toMatchObject({ concludesTurn: true, additionalContexts: [{ id: 'm' }] })
    expect(result.content.map((block) => block.text)).toEqual(['over', 'finalized'])
  })

  test("a wrapper that loads later still runs, and both its signal and the caller's kill the tool", async () => {
    let wrappers
    const stop = dsh.ctx.on('tools/execute', (exec, next) => {
      exec.signal = wrappers.signal
      return next()
    })
    for (const [count, who] of ['wrapper', 'caller'].entries()) {
      wrappers = new AbortController()
      const callers = new AbortController()
      const calling = dsh.call('spin', {}, { signal: callers.signal })
      await project.logged('ran.log', 'spin', count + 1)
      ;(who === 'wrapper' ? wrappers : callers).abort()
      expect((await calling).error.info.code).toBe('ABORTED')
    }
    stop()
  })

  test("the fleet's policy asks DSH's user", async () => {
    const agent = await dsh.createAgent('session-2')
    const asked: any[] = []
    const answers = ['allowed-once', 'rejected']
    dsh.ctx.provide('approval', { request: async (request) => (asked.push(request), answers.shift()) })
    expect((await dsh.call('echo', { ask: true }, { agent })).isError).toBe(false)
    expect((await dsh.call('echo', { ask: true }, { agent })).error.message).toBe('the user rejected tool "echo"')
    expect(asked[0].agent).toBe(agent)
    expect(asked[0]).toMatchObject({ toolName: 'echo', callId: 'call-1', reason: 'the fleet wonders' })
  })

  test('the end of a DSH agent stops its calls', async () => {
    project.write({ 'ran.log': '' })
    const agent = await dsh.createAgent('session-3')
    const calling = dsh.call('spin', {}, { agent })
    await project.logged('ran.log', 'spin')
    dsh.ctx.emit('agent/disposed', { agent })
    expect((await calling).error.info.code).toBe('ABORTED')
  })

  test("a tool whose contract differs from DSH's copy runs nowhere", async () => {
    project.write({ 'ran.log': '' })
    const agent = await dsh.createAgent('session-4')
    register(agent.ctx, 'add')
    const { error } = await dsh.call('add', { a: 1, b: 2 }, { agent })
    expect(error).toMatchObject({
      info: { code: 'CONTRACT_MISMATCH' },
      message: expect.stringContaining('pool "default"'),
    })
    expect(project.read('ran.log')).toBe('')
  })
})

test('a call made while the fleet starts waits for it, and unloading gives the tools back to DSH', async () => {
  const dsh = await startDsh(createToolProject())
  const plugin = dsh.offload()
  await new Promise(setImmediate)
  expect((await dsh.call('where')).value.pid).not.toBe(process.pid)
  await plugin.dispose()
  expect((await dsh.call('where')).value.pid).toBe(process.pid)
})

test("in DSH's Code Mode a direct call is refused, and not offloaded", async () => {
  const project = createToolProject()
  const dsh = await startDsh(project, { mode: 'code' })
  await dsh.offload()
  expect((await dsh.call('where')).error.info.code).toBe('UNKNOWN_TOOL')
  expect(project.lines('ran.log')).toEqual([])
})

test.each([
  [{ offload: ['defualt'] }, 'has no pool "defualt". Did you mean "default"?'],
  [{ offload: 'default' }, '"offload" must list the pools'],
  [{ scopes: 'maths' }, 'unknown config key "scopes". Did you mean "scope"?'],
  [{ scope: 'math' }, 'unknown scope "math"'],
  [{ file: 'absent.yaml' }, 'absent.yaml'],
])('refuses to load with %j', async (config, message) => {
  const dsh = await startDsh(createToolProject())
  await expect(dsh.offload(config).await()).rejects.toThrow(message)
})

test("the fleet's own mode does not keep DSH from calling tools", async () => {
  const dsh = await startDsh(createToolProject({ mode: 'code' }))
  await dsh.offload()
  expect((await dsh.call('where')).value).toMatchObject({ isMainThread: false })
})
