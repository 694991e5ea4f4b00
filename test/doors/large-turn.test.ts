import { expect, test } from 'vitest'
import { spawnNode } from '../support/cli.ts'
import { createProject } from '../support/project.ts'

const PROGRAM = `
import { createCoordinator } from 'toolfleet'
const fleet = await createCoordinator({})
fleet.ctx.tools.register({
  name: 'dump', description: 'Gives 400 kB.', parameters: {},
  output: { schema: {}, render: () => [{ type: 'text', text: 'ok' }] },
  execute: async () => Array(50_000).fill(0.5),
})
const calls = Array.from({ length: 300 }, (_, id) => ({ id: String(id), function: { name: 'dump' } }))
const heap = []
const onResult = (_result, { id }) => id % 299 === 0 && (gc(), heap.push(process.memoryUsage().heapUsed))
const messages = await fleet.callAll(calls, { onResult })
console.log(JSON.stringify({ answered: messages.filter(({ content }) => content === 'ok').length, grown: heap[1] - heap[0] }))
await fleet.close()
`

test('a turn keeps only the answers of its finished calls, not their whole results', async () => {
  const project = createProject({ 'main.mjs': PROGRAM })
  const { answered, grown } = JSON.parse((await spawnNode(['--expose-gc', project.path('main.mjs')]).exited).stdout)
  expect(answered).toBe(300)
  expect(grown).toBeLessThan(30e6)
})
