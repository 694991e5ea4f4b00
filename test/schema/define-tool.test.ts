import * as dsh from '@deepseek-ai/dsh-tools'
import { expect, test } from 'vitest'
import { uncheckedConcurrencySafe, uncheckedExecute } from '../../dist/shared/contract/define-tool.js'
import { contractDigest } from '../../dist/shared/contract/digest.js'
import { describeThrown } from '../../dist/shared/contract/errors.js'
import * as ours from '../../dist/shared/contract/index.js'

const options = {
  name: 'echo',
  description: 'Repeats text',
  parameters: { text: { type: 'string', required: true } },
  output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
  execute: async ({ text }) => text,
  isConcurrencySafe: () => true,
  presentCall: ({ text }) => ({ card: 'generic', title: text }),
  presentResult: (_args, { content }) => ({ card: 'generic', content }),
}
const echo = ours.defineTool(options)
const hooks = (args) => [
  echo.isConcurrencySafe(args),
  echo.presentCall(args),
  echo.presentResult(args, { content: [] }),
]

test("good arguments reach the author's functions", async () => {
  expect(await echo.execute({ text: 'a' })).toBe('a')
  expect(hooks({ text: 'a' })).toEqual([true, { card: 'generic', title: 'a' }, { card: 'generic', content: [] }])
})

test('bad arguments fail the call, run alone and get the generic card', async () => {
  await expect(echo.execute({})).rejects.toMatchObject({
    code: 'INVALID_ARGS',
    message: 'invalid arguments: missing required property "text"',
  })
  expect(hooks({})).toEqual([false, undefined, undefined])
})

test('a definition has only the options it was given', () => {
  expect(Object.keys(echo).sort()).toEqual(Object.keys(dsh.defineTool(options)).sort())
  expect(ours.defineTool({ ...options, timeoutMs: 5, idempotent: true })).toMatchObject({
    timeoutMs: 5,
    idempotent: true,
  })
})

test.each([0, -1, Number.NaN, Number.POSITIVE_INFINITY, '5'])('a timeout of %s is refused', (timeoutMs) => {
  expect(() => ours.defineTool({ ...options, timeoutMs })).toThrow(
    'defineTool(echo): timeoutMs must be a positive finite number',
  )
})

test('a content fixture renders the blocks it returns', async () => {
  const blocks = [{ type: 'text', text: 'a' }]
  const tool = ours.defineContentToolFixture({ ...options, execute: async () => blocks })
  expect(tool.output.render({}, await tool.execute({ text: 'a' }))).toEqual(blocks)
})

test('a caller that has validated already can skip the second check', () => {
  expect(uncheckedExecute({ ...echo, name: 'copy' })).toBe(options.execute)
  expect(uncheckedConcurrencySafe(echo)).toBe(options.isConcurrencySafe)
  expect(uncheckedConcurrencySafe({})).toBeUndefined()
})

test('a replaced body is the one that runs, with its definition as this', () => {
  const replaced = {
    ...echo,
    execute() {
      return this.name
    },
  }
  expect(uncheckedExecute(replaced)({})).toBe('echo')
})

test('a body borrowed under other parameters keeps its own check', async () => {
  await expect(uncheckedExecute({ ...echo, parameters: {} })({})).rejects.toThrow('invalid arguments')
})

test.each([
  ['ToolArgsError', [['a', 'b']]],
  ['ToolOutputError', ['echo', ['a', 'b']]],
  ['ToolNotFoundError', ['echo']],
  ['ToolNotFoundError', ['echo', 'call it from run_code']],
  ['JsonSchemaError', [['a', 'b']]],
  ['CodeRunFailedError', ['failed']],
])("%s reads like DSH's, and both keep their code", (name, args) => {
  const theirs = Reflect.construct(Reflect.get(dsh, name), args)
  const failure = { message: theirs.message, info: { name, code: theirs.code } }
  expect([Reflect.construct(Reflect.get(ours, name), args), theirs].map(describeThrown)).toEqual([failure, failure])
})

test('a subclass of HarnessError is known by its own name', () => {
  class QuotaError extends ours.HarnessError {}
  expect(describeThrown(new QuotaError('spent', 'QUOTA')).info).toEqual({ name: 'QuotaError', code: 'QUOTA' })
})

test('anything else that is thrown gives a message alone', () => {
  const revoked = Proxy.revocable({}, {})
  revoked.revoke()
  const endless = new Proxy({ message: 'endless' }, { getPrototypeOf: () => endless })
  const cases = [
    [Object.assign(new Error('gone'), { code: 'ENOENT' }), 'gone'],
    [{ message: 'posing', name: 'HarnessError', code: 'X', constructor: ours.HarnessError }, 'posing'],
    [null, 'null'],
    [Symbol('s'), 'Symbol(s)'],
    [{ message: 1 }, '[object Object]'],
    [endless, 'endless'],
    [Object.create(null), '<unprintable thrown value>'],
    [revoked.proxy, '<unprintable thrown value>'],
  ]
  for (const [thrown, message] of cases) expect(describeThrown(thrown)).toStrictEqual({ message })
})

const digest = (parameters, name = 'a', schema = {}) => contractDigest({ name, parameters, output: { schema } })

test('the digest ignores order and annotations', () => {
  const plain = { properties: { a: { enum: [1, 2] }, b: { anyOf: [{}] } }, required: ['a', 'b'] }
  const dressed = {
    required: ['b', 'a'],
    title: 't',
    properties: { b: { anyOf: [{ 'x-ui': 1 }] }, a: { description: 'd', enum: [2, 1] } },
  }
  expect(digest(dressed)).toBe(digest(plain))
  expect(digest(plain)).toMatch(/^[0-9a-f]{16}$/)
})

test('the digest changes with anything that is enforced', () => {
  const schemas = [
    {},
    { properties: {} },
    { properties: { description: {} } },
    { const: {} },
    { const: { title: 'a' } },
    { const: [1, 2] },
    { const: [2, 1] },
  ]
  const digests = [...schemas.map((schema) => digest(schema)), digest({}, 'b'), digest({}, 'a', { type: 'null' })]
  expect(new Set(digests).size).toBe(digests.length)
})
