import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { startBroker } from '../support/broker.ts'
import { runCli, spawnCli } from '../support/cli.ts'
import { REPOSITORY } from '../support/project.ts'
import { clientOf, createFleetProject, SETTINGS } from './fixture.ts'

async function serve(project, ...args) {
  const server = spawnCli(['serve', ...args], { cwd: project.directory })
  return { ...server, url: /http:\S+/.exec(await server.waitForLine('Serving'))[0] }
}

test('curl lists, calls and cancels on a remote worker, by the commands in the docs', async () => {
  const project = createFleetProject({ nats: (await startBroker()).url, http: undefined })
  const worker = spawnCli(['worker'], { cwd: project.directory })
  const [server] = await Promise.all([serve(project, '--port', '0'), worker.waitForLine('Serving')])
  const [TOKEN] = /tf_\S+/.exec(server.output.stdout)
  const page = readFileSync(join(REPOSITORY, 'docs/http.md'), 'utf8')
  const [first, second] = [...page.matchAll(/```sh\n(.*?)```/gs)].map(([, script]) => script)
  const env = { PATH: process.env.PATH, URL: server.url, TOKEN }
  const run = async (script) => (await promisify(execFile)('sh', ['-c', script], { env })).stdout

  expect(await run(first)).toMatch(/"name":"word_count".*"isError":false,"value":3/)
  // The page's pause becomes a wait for the tool's first report, which a loaded machine cannot outlast.
  const started = `until curl -s -H "Authorization: Bearer $TOKEN" $URL/v1/calls | grep -q spinning; do sleep 0.05; done`
  expect(await run(second.replace('sleep 1', started))).toMatch(
    /"stage":"running".*"cancelling":true.*"code":"ABORTED"/,
  )

  const { code, stdout, stderr } = await server.stop()
  expect([code, (stdout + stderr).split(TOKEN).length - 1]).toEqual([0, 1])
})

test('SIGHUP changes the tokens; SIGTERM fails /readyz and new calls while a running call finishes', async () => {
  const project = createFleetProject({ limits: {} })
  const server = await serve(project)
  project.write({ 'toolfleet.yaml': { ...SETTINGS, limits: {}, http: { port: 0, tokens: [{ token: 'new' }] } } })
  server.child.kill('SIGHUP')
  await server.waitForLine('Reloaded')
  expect((await clientOf(server.url, 'alice-token').get('/v1/me')).status).toBe(401)

  const client = clientOf(server.url, 'new')
  const stream = await client.events()
  const calling = client.call('wait', { value: 'go' })
  await stream.next('logs')
  server.child.kill('SIGTERM')
  await server.waitForLine('Draining')
  expect(await client.get('/readyz')).toMatchObject({ status: 503, body: { status: 'draining' } })
  expect([(await client.get('/healthz')).status, (await client.call('echo')).status]).toEqual([200, 503])
  project.write({ go: '' })
  expect((await calling).body.value).toBe('released')
  expect((await server.exited).code).toBe(0)
  await stream.ended
})

test('a port in use, a port out of range and a scope that names no tool each stop it with the cause', async () => {
  const taken = String((await startBroker()).port)
  const attempt = (config, ...args) => runCli(['serve', ...args], { cwd: createFleetProject(config).directory })
  const empty = { pools: {}, scopes: {}, http: {} }
  expect(await attempt(empty, '--port', taken)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('another program'),
  })
  expect(await attempt(empty, '--port', '70000')).toMatchObject({ code: 2, stderr: expect.stringContaining('65536') })
  expect(await attempt({ pools: {} })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('unknown tool "echo"'),
  })
})
