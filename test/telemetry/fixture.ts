import { createCoordinator } from 'toolfleet'
import { onCleanup } from '../support/cleanup.ts'
import { createProject } from '../support/project.ts'

export const TOOLS = `
import { existsSync, writeFileSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { propagation, context, trace } from '@opentelemetry/api'
import { defineTool } from 'toolfleet/tools'

const tracer = trace.getTracer('sample-tools')
export const inject = ['tools']

export function apply(ctx) {
  const tool = (name, execute) =>
    ctx.tools.register(defineTool({
      name,
      description: name,
      parameters: { text: { type: 'string' } },
      output: { schema: { type: 'json' }, render: (_args, value) => [{ type: 'text', text: JSON.stringify(value) }] },
      execute: async (args, exec) => (await execute(args, exec)) ?? null,
    }))
  const inSpan = (name, run) =>
    tracer.startActiveSpan(name, async (span) => {
      try {
        return await run(span)
      } finally {
        span.end()
      }
    })

  tool('echo', (args) => args)
  tool('fail', (_args, exec) => { throw new Error('refused key ' + exec.agent?.secrets.key) })
  tool('nap', () => delay(50))
  tool('wait', (_args, exec) => { exec.progress({ message: 'waiting' }); return delay(60_000, null, { signal: exec.signal }) })
  tool('lookup', (_args, exec) => inSpan('database', async (span) => {
    await delay(1)
    span.setAttribute('key', exec.agent?.secrets.key ?? 'none').addEvent('found')
    const headers = {}
    await inSpan('query', () => propagation.inject(context.active(), headers))
    return headers
  }))
  tool('outer', (_args, exec) => inSpan('plan', async () => {
    const inner = await ctx.tools.execute({ name: 'echo', arguments: {}, callId: 'inner', parent: exec.token, signal: exec.signal })
    return inner.value
  }))
  tool('spin', (_args, exec) => inSpan('loop', () => {
    console.log('about to spin')
    exec.progress({ message: 'spinning' })
    for (;;);
  }))
  tool('die_once', async ({ text }) => {
    if (existsSync(text)) return 'survived'
    writeFileSync(text, '')
    await delay(200)
    process.kill(process.pid, 'SIGKILL')
    await delay(60_000)
  })
  tool('talk', async ({ text }, exec) => {
    console.log('hello %s', text)
    await delay(1)
    console.debug('detail')
    console.error('trouble')
    process.stdout.write(Buffer.from('raw out\\n'))
    process.stderr.write('raw err')
    ctx.logger.warn('from the logger')
    if (exec.agent) console.log({ ...exec.agent.secrets })
  })
  tool('chatter', ({ text }) => { for (let line = 0; line < Number(text); line++) console.log('line', line) })
  tool('flood', (_args, exec) => {
    for (let line = 1; ; line++) {
      console.log('x'.repeat(200))
      if (line === 20_000) exec.progress({ message: 'flooding' })
    }
  })
  tool('count', (_args, exec) => { for (let current = 1; current <= 10_000; current++) exec.progress({ current, total: 10_000 }) })
  tool('burst', async (_args, exec) => {
    for (let current = 1; current <= 100; current++) exec.progress({ current })
    await delay(60_000, null, { signal: exec.signal })
  })
  tool('misreport', (_args, exec) => {
    for (const update of [null, 'half', { current: NaN }, { total: -1 }, { message: 7 }, { current: 1n }]) exec.progress(update)
    exec.progress({ message: 'key ' + exec.agent.secrets.key, extra: true })
  })
}
`

export function sampleProject(config = {}, pool = {}) {
  return createProject({
    'tools.js': TOOLS,
    'package.json': { type: 'module' },
    'toolfleet.yaml': {
      pools: { default: { plugins: ['./tools.js'], ...pool } },
      tools: { die_once: { idempotent: true } },
      limits: { graceMs: 500 },
      ...config,
    },
  })
}

export async function startFleet(config = {}, options = {}) {
  const project = sampleProject(config, { env: { TOOLFLEET_LOG: 'silent' } })
  const fleet = await createCoordinator(project.config, options)
  onCleanup(() => fleet.close())
  return { fleet, project }
}

/** Makes a call and cancels it at its first progress update. */
export function callAndCancel(fleet, name, options = {}) {
  const controller = new AbortController()
  return fleet.call(name, {}, { ...options, signal: controller.signal, onProgress: () => controller.abort() })
}

/** The samples of a Prometheus page, by name and labels as it prints them. */
export function samplesOf(page) {
  const lines = page.split('\n').filter((line) => line !== '' && !line.startsWith('#'))
  return Object.fromEntries(lines.map((line) => [line.slice(0, line.lastIndexOf(' ')), Number(line.split(' ').at(-1))]))
}
