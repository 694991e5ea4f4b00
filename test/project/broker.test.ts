import { join } from 'node:path'
import { connect } from 'nats'
import { expect, test } from 'vitest'
import { startBroker } from '../support/broker.ts'
import { spawnNode } from '../support/cli.ts'
import { REPOSITORY } from '../support/project.ts'

test('a test broker takes its config, and restarts on the same port', async () => {
  const first = await startBroker()
  await first.kill()
  expect(() => process.kill(first.pid, 0)).toThrow('ESRCH')

  const second = await startBroker({ port: first.port, config: 'max_payload: 4096', jetstream: true })
  const client = await connect({ servers: second.url })
  expect(client.info).toMatchObject({ port: first.port, max_payload: 4096, jetstream: true })
  await client.close()
})

test('a broker that cannot start says why', async () => {
  await expect(startBroker({ config: 'no_such_setting: 1' })).rejects.toThrow('no_such_setting')
})

test('a wrong NATS_SERVER is reported, never replaced by another server', async () => {
  const script = `import('./scripts/nats-server.js').then((module) => module.findNatsServer())`
  const env = { NATS_SERVER: join(REPOSITORY, 'no-such-program') }
  const { code, stderr } = await spawnNode(['-e', script], { cwd: REPOSITORY, env }).exited
  expect(stderr).toContain('NATS_SERVER names no program that runs')
  expect(code).toBe(1)
})
