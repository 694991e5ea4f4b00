import { existsSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { beforeAll, describe, expect, test, vi } from 'vitest'
import { gate } from '../support/fleet.ts'
import { createProject } from '../support/project.ts'
import { localTool, POOLS, SAFE, startFleet, untilAborted } from './support.ts'

let fleet, run, valueOf, failureOf

beforeAll(async () => {
  const limits = { graceMs: 200 }
  const scopes = { careful: { deny: ['alone'], requireApproval: ['echo'] }, watched: { requireApproval: ['run_code'] } }
  const config = { mode: 'code', pools: POOLS, limits, scopes, codeMode: { maxParallelSubCalls: 3 } }
  ;({ fleet, run, valueOf, failureOf } = await startFleet(config))
})

function agentWith(...tools) {
  const agent = fleet.createAgent()
  for (const tool of tools) agent.ctx.tools.register(tool)
  return agent
}

describe('a program', () => {
  test('is TypeScript, and gives what it prints and returns', async () => {
    const result = await run(`interface Sum { total: number }
      const sum: Sum = { total: (await tools.echo({ value: 2 })) as number }
      console.log('so far', sum, new Set([1n]), undefined, new RangeError('far'))
      return sum`)
    const line = 'so far {"total":2} ["1"] undefined RangeError: far'
    expect(result.value).toEqual({ logs: [line], result: { total: 2 } })
    expect(result.content).toEqual([{ type: 'text', text: `${line}\n{\n  "total": 2\n}` }])
  })

  test('passes values unchanged, in both directions', async () => {
    const json = String.raw`{"__proto__":["\ud800","\u0000a","\ufeff","😀"],"big":1e300}`
    const { value } = await run(`const value = JSON.parse(${JSON.stringify(json)})
      console.log('\ud800\0!'); return tools.echo({ value })`)
    expect(JSON.stringify(value.result)).toBe(JSON.stringify(JSON.parse(json)))
    expect(value.logs).toEqual(['\ud800\0!'])
  })

  test('that throws is told the line, and keeps its output', async () => {
    expect((await run('console.log(1)\nawait tools.echo({ value: 1 })\nconsole.log(2)\nnull.x')).error).toEqual({
      message:
        "code run failed (exception): TypeError: cannot read property 'x' of null (line 4)\nCaptured output:\n1\n2",
      info: { name: 'CodeRunFailedError', code: 'CODE_RUN_FAILED' },
    })
  })

  test.each([
    ['\nconst = 1', /\(exception\): Unexpected token \(2:/],
    ['```ts\nreturn 1\n```', /no Markdown fence/],
    ['await tools.ehco({})', /tools\.ehco does not exist/],
    ['await tools.run_code({})', /tools\.run_code does not exist/],
    ['await tools.fail({})', /\(exception\): ToolCallError: it went wrong/],
    ['await tools.echo()', /lossless JSON; pass an object/],
    ['await tools.echo({ value: NaN })', /tool arguments must be lossless JSON/],
    ['await new Promise(() => {})', /a promise that nothing can settle/],
    ['throw { odd: true }', /\(exception\): {"odd":true}/],
    ['return { when: new Date() }', /\(invalid-output\)/],
    ['return [undefined]', /\(invalid-output\)/],
    ['const loop = {}; loop.loop = loop; return loop', /\(invalid-output\)/],
  ])('%j fails with its cause', async (code, message) => {
    expect(await failureOf(code)).toMatch(message)
  })

  test('can catch the failure of a tool', async () => {
    const code = `try { await tools.fail({}) } catch (e) { return [e instanceof ToolCallError, e.name, e.toolName, e.message] }`
    expect(await valueOf(code)).toEqual([true, 'ToolCallError', 'fail', 'it went wrong'])
  })

  test('needs a description', async () => {
    const { error } = await fleet.call('run_code', { code: '', description: ' ' })
    expect(error.message).toBe('invalid description: expected a non-empty string')
  })
})

describe('sub-calls', () => {
  test('pass through the whole pipeline, as children of the call', async () => {
    const output = { schema: { type: 'json' }, render: () => [], presentationMeta: () => 'meta' }
    const agent = agentWith(localTool('carded', () => 1, { output }))
    const seen = []
    agent.ctx.tools.guard(({ name }) => (name === 'alone' ? 'not today' : undefined))
    agent.ctx.on('tools/result', (exec, result) => void seen.push({ exec, result }))
    const code = 'await tools.carded({}); return tools.alone({}).catch((error) => error.message)'
    expect(await valueOf(code, { agent, callId: 'c' })).toBe('not today')
    expect(seen.map(({ exec }) => [exec.callId, exec.rootCallId, exec.agent === agent, exec.parent])).toEqual([
      ['c:code:1', 'c', true, seen[2].exec.token],
      ['c:code:2', 'c', true, seen[2].exec.token],
      ['c', 'c', true, undefined],
    ])
    expect(seen[0].result).toEqual({ isError: false, value: 1, content: [] })
  })

  test("keep to the caller's scope and its approvals", async () => {
    const agent = fleet.createAgent({ scope: 'careful' })
    expect(await valueOf('return Object.keys(tools)', { agent })).toEqual(['echo', 'where', 'fail', 'spin', 'relay'])
    expect(await failureOf('await tools.echo({ value: 1 })', { agent })).toMatch(/ToolCallError: .*approval/)
    expect(await failureOf('', { agent: fleet.createAgent({ scope: 'watched' }) })).toMatch(/"run_code" .*approval/)
  })

  test('overlap if safe, up to the limit, run alone if not, and settle in order', async () => {
    const events = []
    const execute = async ({ value }) => {
      events.push(`+${value}`)
      await delay(value === 1 ? 30 : 0)
      events.push(`-${value}`)
      return value
    }
    const agent = agentWith(localTool('safe', execute, SAFE), localTool('unsafe', execute))
    const code = `const order = []
      const names = ['safe', 'safe', 'safe', 'safe', 'unsafe', 'safe']
      await Promise.all(names.map((name, index) => tools[name]({ value: index + 1 }).then((n) => order.push(n))))
      return order`
    expect(await valueOf(code, { agent })).toEqual([1, 2, 3, 4, 5, 6])
    expect(events.slice(0, 4)).toEqual(['+1', '+2', '+3', '-2'])
    expect(events.slice(8)).toEqual(['+5', '-5', '+6', '-6'])
  })

  test('all run, however many a program makes at once', async () => {
    const code = 'return Promise.all(Array.from({ length: 300 }, (_, value) => tools.echo({ value })))'
    expect(await valueOf(code)).toEqual([...Array(300).keys()])
  })

  test('pass their contexts, images and end of turn up', async () => {
    const image = { type: 'image', data: 'AA==', mimeType: 'image/png' }
    const context = { id: 'm', role: 'user', content: [], source: { kind: 'plugin', plugin: 'test' } }
    const execute = (_args, exec) => {
      exec.deferContext(context)
      exec.concludeTurn()
      return null
    }
    const agent = agentWith(localTool('look', execute, { output: { schema: { type: 'json' }, render: () => [image] } }))
    expect(await run('await tools.look({})', { agent })).toMatchObject({
      concludesTurn: true,
      additionalContexts: [{ role: 'user', content: [image], source: { plugin: 'tools-code-mode' } }, context],
    })
  })

  test('that are left when the program ends are cancelled and awaited, or never start', async () => {
    const events = []
    const linger = (_args, { signal }) => untilAborted(signal).then(() => delay(20).then(() => events.push('stopped')))
    const agent = agentWith(
      localTool('linger', linger, SAFE),
      localTool('late', () => events.push('started')),
    )
    await valueOf('const first = tools.echo({ value: 1 }); tools.linger({}); tools.late({}); await first', { agent })
    expect(events).toEqual(['stopped'])
  })

  test('are killed before a cancelled program has its result', async () => {
    const file = createProject().path('started')
    const agent = agentWith()
    const codes = []
    agent.ctx.on('tools/result', (_exec, result) => void codes.push(result.error.info.code))
    const controller = new AbortController()
    const code = `console.log('before'); await tools.spin({ value: ${JSON.stringify(file)} })`
    const running = failureOf(code, { agent, signal: controller.signal })
    await vi.waitUntil(() => existsSync(file), 20_000)
    controller.abort(new Error('enough'))
    expect(await running).toBe('code run failed (abort): enough\nCaptured output:\nbefore')
    expect(codes).toEqual(['ABORTED', 'CODE_RUN_FAILED'])
  })
})

test("a call's timeout stops a program that only waits", async () => {
  const agent = agentWith(localTool('forever', (_args, { signal }) => untilAborted(signal)))
  expect((await run('await tools.forever({})', { agent, timeoutMs: 100 })).error.info.code).toBe('TOOL_TIMEOUT')
})

test('a cancel stops a program that computes', async () => {
  const started = gate()
  const agent = agentWith(localTool('begin', () => started.open() ?? null))
  const controller = new AbortController()
  const running = failureOf('await tools.begin({}); for (;;) try { for (;;); } catch {}', {
    agent,
    signal: controller.signal,
  })
  await started.opened
  await delay(50)
  controller.abort()
  expect(await running).toMatch(/^code run failed \(abort\)/)
})

test('ctx.codeRuntime runs a program against any functions', async () => {
  const bindings = [{ global: 'math', functions: { double: async (number) => number * 2 } }]
  const result = await fleet.ctx.codeRuntime.run({ program: 'return math.double(21)', bindings })
  expect(result).toEqual({ logs: [], value: 42 })
})

test('programs cannot starve their own sub-calls, nor the programs that those run', async () => {
  const limits = { perAgent: { maxConcurrent: 1 } }
  const small = await startFleet({ mode: 'code', pools: POOLS, limits, codeMode: { maxPrograms: 1 } })
  const agent = small.fleet.createAgent()
  const inner = { name: 'run_code', arguments: { code: 'return tools.alone({ value: 7 })', description: 'Inner' } }
  const code = `return (await tools.relay({ value: ${JSON.stringify(inner)} })).result`
  expect(await Promise.all([1, 2, 3].map(() => small.valueOf(code, { agent })))).toEqual([7, 7, 7])

  let [running, most] = [0, 0]
  const count = async () => {
    most = Math.max(most, ++running)
    await delay(2)
    return running--
  }
  agent.ctx.tools.register(localTool('count', count, SAFE))
  await small.valueOf('await Promise.all([1, 2, 3].map(() => tools.count({})))', { agent })
  expect(most).toBe(1)
})
