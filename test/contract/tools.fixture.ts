import { isMainThread, threadId } from 'node:worker_threads'
import { HarnessError as DshError } from '@deepseek-ai/dsh-llm'
import { defineTool, HarnessError } from 'toolfleet/tools'
import { LOSSY, nested } from '../json/bad-values.ts'

export const inject = ['tools']

const text = (words) => [{ type: 'text', text: words }]
const output = { schema: { type: 'json' }, render: (_args, value) => text(JSON.stringify(value)) }
const message = (id) => ({ id, role: 'user', content: text(id), source: { kind: 'plugin', plugin: 'fixture' } })
const aborted = ({ signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve))

const THROWN = {
  error: () => Object.assign(new Error('plain'), { code: 'ENOENT' }),
  ours: () => new HarnessError('ours', 'OUR_CODE'),
  dsh: () => new (class FsError extends DshError {})('theirs', 'THEIR_CODE'),
  null: () => null,
  undefined: () => undefined,
  string: () => 'words \ud800',
  object: () => ({ message: 'like an error' }),
  unprintable: () => Object.create(null),
}

export function apply(ctx) {
  const tool = (name, execute, more = {}) =>
    ctx.tools.register(defineTool({ name, description: name, parameters: {}, output, execute, ...more }))

  tool('echo', (args) => args)
  for (const name of ['constructor', 'toString', '__proto__']) tool(name, () => name)
  tool('typed', ({ count }) => count, {
    parameters: { count: { type: 'integer', required: true }, constructor: { type: 'string', required: true } },
    isConcurrencySafe: ({ count }) => count > 0,
  })
  tool('returns', ({ value }) => value, { output: { ...output, schema: { type: 'integer' } } })
  tool('lossy', ({ index }) => ({ inside: LOSSY[index][1] }))
  tool('nothing', () => undefined)
  tool('getter', () => Object.defineProperty({}, 'a', { enumerable: true, get: () => JSON.parse('{') }))
  tool('deep', ({ depth }) => nested(depth))
  tool('large', ({ length }) => 'x'.repeat(length))
  tool('throws', ({ kind }) => {
    throw THROWN[kind]()
  })
  tool('renders', ({ value }) => value, { output: { ...output, render: (_args, value) => value.content } })
  tool('mutates', (args) => [Reflect.set(args, 'a', 1), Reflect.set(args.list, 0, 1)])
  tool('leaks', (_args, { agent }) => Promise.reject(new Error(`refused ${agent.secrets.token}`)))
  tool('thread', () => (isMainThread ? 'main' : threadId))
  tool('exec', (args, exec) => {
    const { name, callId, rootCallId, agent } = exec
    const tokens = [typeof exec.token, typeof exec.parent, exec.arguments === args]
    return { name, callId, rootCallId, tokens, agent: agent ? { ...agent, secrets: agent.secrets } : null }
  })
  tool('defers', ({ fails, lossy }, exec) => {
    exec.deferContext({ ...message('first'), ...(lossy && { id: undefined }) })
    exec.deferContext(message('second'))
    exec.concludeTurn()
    if (fails) throw new Error('failed')
    return null
  })
  tool('carded', ({ path }) => ({ path }), {
    parameters: { path: { type: 'string', required: true } },
    output: { ...output, presentationMeta: (_args, { path }) => ({ paths: [path] }) },
    finalizeContent: (_exec, { content, isError }) => [...content, ...text(isError ? 'failed' : 'done')],
    presentCall: ({ path }) => ({ card: 'generic', title: `Find ${path}`, kind: 'search' }),
    presentResult: (_args, { meta }) => ({
      card: 'search',
      shape: 'paths',
      paths: meta.paths,
      truncated: false,
      total: 1,
    }),
  })
  tool('waits', async ({ ending }, exec) => {
    const stopped = aborted(exec)
    exec.progress({ message: 'started' })
    await stopped
    if (ending === 'reason') throw exec.signal.reason
    if (ending === 'error') throw new Error('cleaned up')
    return ending === 'never' ? new Promise(() => {}) : 'finished anyway'
  })

  const nest = (name, args, { callId, rootCallId, agent, token, signal }) =>
    ctx.tools.execute({ callId: `${callId}:in`, rootCallId, name, arguments: args, agent, parent: token, signal })
  tool('nests', ({ name, args }, exec) => nest(name, args, exec))
  tool('nests_lossy', (_args, exec) => nest('echo', { a: undefined }, exec))
  tool('recurses', async (_args, exec) => {
    const inner = await nest('recurses', {}, exec)
    return inner.isError ? [inner.error.info.code] : ['level', ...inner.value]
  })

  const own = new (class {
    name = 'raw'
    description = 'A definition written without defineTool.'
    parameters = { type: 'object', properties: { n: { type: 'number', minimum: 1 } } }
    output = { ...output, schema: {} }
    async execute() {
      return [
        ctx.tools.get('raw') === this,
        ctx.tools.executionMode({ name: 'typed', arguments: { count: 1, constructor: '' } }),
      ]
    }
  })()
  ctx.tools.register(own)
}
