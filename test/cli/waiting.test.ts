import { expect, test } from 'vitest'
import { createToolProject } from '../doors/fixture.ts'
import { startBroker } from '../support/broker.ts'
import { spawnCli } from '../support/cli.ts'

test('a call with no worker says what it waits for, and goes on when one comes', async () => {
  const at = { cwd: createToolProject({ nats: (await startBroker()).url }).directory }
  const calling = spawnCli(['call', 'add', '{"a": 1, "b": 2}'], at)
  const notice = await calling.waitForLine('Waiting')
  expect(notice).toBe(
    'Waiting up to 30 s for pool "default": it has no workers; start one with "toolfleet worker --pool default".',
  )
  spawnCli(['worker'], at)
  expect(await calling.exited).toMatchObject({ code: 0, stdout: '3\n', stderr: `${notice}\n` })
})
