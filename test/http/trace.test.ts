import { expect, test } from 'vitest'
import { spawnCli } from '../support/cli.ts'
import { clientOf, createFleetProject } from './fixture.ts'

test("a call joins its request's traceparent, and is found by that trace", async () => {
  const env = { OTEL_TRACES_EXPORTER: 'console', OTEL_METRICS_EXPORTER: 'none', OTEL_LOGS_EXPORTER: 'none' }
  const server = spawnCli(['serve'], { cwd: createFleetProject().directory, env })
  const alice = clientOf(/http:\S+/.exec(await server.waitForLine('Serving'))[0], 'alice-token')
  const traceId = '0af7651916cd43dd8448eb211c80319c'
  await alice.call('echo', {}, { headers: { traceparent: `00-${traceId}-b7ad6b7169203331-01` } })
  expect((await alice.call('echo', {}, { headers: { traceparent: 'nonsense' } })).status).toBe(200)
  expect((await alice.get(`/v1/calls?traceId=${traceId}`)).body.calls).toMatchObject([{ traceId }])
})
