import { createRequire } from 'node:module'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { expect, test, vi } from 'vitest'
import { ROUTES } from '../../dist/coordinator/doors/http/routes/index.js'
import { onCleanup } from '../support/cleanup.ts'
import { startApi } from './fixture.ts'

const require = createRequire(import.meta.url)
const { Ajv2020 } = require('ajv/dist/2020')

async function startWithTools(schemas) {
  const { server, as } = await startApi({ pools: {}, scopes: {}, http: { port: 0, tokens: [{ token: 'a-token' }] } })
  for (const [name, parameters] of Object.entries(schemas)) {
    const output = { schema: { type: 'integer' }, render: () => [] }
    server.fleet.ctx.tools.register({ name, description: name, parameters, output, execute: async () => 1 })
  }
  return as('a')
}

test('the document has every route, and each live tool with schemas that fit its real requests and answers', async () => {
  const parameters = {
    type: 'object',
    properties: { at: { $ref: '#/$defs/place' } },
    $defs: { place: { type: 'string' } },
  }
  const client = await startWithTools({ visit: parameters })
  const { body: document } = await client.get('/v1/openapi.json')
  for (const { path, method } of ROUTES.filter((route) => route.path.startsWith('/v1'))) {
    expect(document.paths[path][method.toLowerCase()].responses).toHaveProperty('401')
  }
  const operations = Object.values(document.paths).flatMap(Object.values)
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length)

  const { requestBody, responses } = document.paths['/v1/tools/visit'].post
  const fits = ({ content }, value) =>
    new Ajv2020({ strict: false }).validate(
      { ...content['application/json'].schema, components: document.components },
      value,
    )
  const [good, bad] = [(await client.call('visit', { at: 'home' })).body, (await client.call('visit', { at: 1 })).body]
  expect([fits(requestBody, { at: 'home' }), fits(requestBody, { at: 1 })]).toEqual([true, false])
  expect([fits(responses[200], good), fits(responses[200], { ...good, value: 'one' })]).toEqual([true, false])
  expect(fits(responses.default, bad)).toBe(true)
})

test('listing 1,000 tools compiles nothing and keeps nothing', async () => {
  const schemaOf = (index) => ({ type: 'object', properties: { [`key${index}`]: { type: 'string', minLength: 1 } } })
  const client = await startWithTools(
    Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`tool${index}`, schemaOf(index)])),
  )
  setFlagsFromString('--expose-gc')
  const collect = runInNewContext('gc')
  async function heapAfter(lists) {
    for (let count = 0; count < lists; count++) expect((await client.get('/v1/tools')).body.tools).toHaveLength(1000)
    collect()
    return process.memoryUsage().heapUsed
  }
  // Ajv compiles with this constructor.
  const compile = vi.fn(Reflect.construct)
  vi.stubGlobal('Function', new Proxy(Function, { construct: compile }))
  onCleanup(() => vi.unstubAllGlobals())
  const [before, after] = [await heapAfter(20), await heapAfter(100)]
  expect(compile).not.toHaveBeenCalled()
  expect(after - before).toBeLessThan(3_000_000)
  await (await startWithTools({ fresh: schemaOf('fresh') })).call('fresh')
  expect(compile).toHaveBeenCalled()
})
