import { expect, test } from 'vitest'
import { startBroker } from '../support/broker.ts'
import { runCli, spawnCli } from '../support/cli.ts'
import { createProject } from '../support/project.ts'
import { APPROVAL_PROJECT, serveHttp, TOKENS, tokenOf } from './fixtures.ts'

test("an operator answers any coordinator's request, over NATS or through another's server", async () => {
  const project = createProject(
    APPROVAL_PROJECT({
      nats: (await startBroker()).url,
      pools: { default: { plugins: ['./tools.mjs'], embedded: true } },
      http: { tokens: TOKENS },
      audit: { file: 'audit.jsonl' },
    }),
  )
  const at = { cwd: project.directory, env: { USER: 'dana', TOOLFLEET_TOKEN: tokenOf('ops') } }
  async function waitingCall(target) {
    const calling = spawnCli(['call', 'deploy', JSON.stringify({ target }), '--scope', 'careful'], at)
    return { exited: calling.exited, id: (await calling.waitForLine('waits for an operator')).split(' ').pop() }
  }
  const [{ server }, yes, no] = await Promise.all([serveHttp(project), waitingCall('test'), waitingCall('prod')])

  const { stdout } = await runCli(['approvals'], at)
  for (const shown of [yes.id, no.id, 'Agent "cli:dana"', '"target": "prod"']) expect(stdout).toContain(shown)
  expect((await runCli(['approvals', 'approve', yes.id], at)).stdout).toBe(
    'Approved tool "deploy" for agent "cli:dana".\n',
  )
  expect(await yes.exited).toMatchObject({ code: 0, stdout: 'deployed test\n' })
  expect((await runCli(['approvals', 'reject', no.id, '--url', server.url], at)).code).toBe(0)
  expect(await no.exited).toMatchObject({ code: 1, stderr: expect.stringContaining('the user rejected') })
  expect(project.read('audit.jsonl').match(/"by":"[^"@]*/g)).toEqual(['"by":"operator:dana', '"by":"http:ops'])
})
