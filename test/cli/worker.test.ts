import { expect, test } from 'vitest'
import { startBroker } from '../support/broker.ts'
import { runCli, spawnCli } from '../support/cli.ts'
import { createProject } from '../support/project.ts'
import { createToolsProject, toolsPlugin } from './fixture.ts'

async function startFleet(...flags) {
  const broker = await startBroker()
  const project = createToolsProject({ nats: broker.url })
  const worker = spawnCli(['worker', ...flags], { cwd: project.directory })
  await worker.waitForLine(`Serving pool default (pid ${worker.pid})`)
  // The caller has its own copy of the plugin, as it would on another machine.
  const cwd = createToolsProject({ nats: broker.url }).directory
  const version = async () => (await runCli(['call', 'version'], { cwd })).stdout.trim()
  return { project, worker, cwd, version }
}

async function startWaitingCall(cwd, until) {
  const call = spawnCli(['call', 'wait', JSON.stringify({ until }), '--verbose'], { cwd })
  await call.waitForLine('waiting')
  return call
}

test('the project that init writes runs on a worker once its nats line is uncommented', async () => {
  const broker = await startBroker()
  const project = createProject({ 'note.txt': 'from the worker' }, { bare: true })
  const cwd = project.directory
  await runCli(['init'], { cwd })
  project.write({ 'toolfleet.yaml': project.read('toolfleet.yaml').replace(/# nats: .*/, `nats: ${broker.url}`) })
  await spawnCli(['worker'], { cwd }).waitForLine('Serving')
  expect((await runCli(['call', 'read_file', '{"path": "note.txt"}'], { cwd })).stdout).toBe('from the worker\n')
})

test.each(['SIGTERM', 'SIGINT'])('%s to its process group lets a running call finish, then exits 0', async (signal) => {
  const { project, worker, cwd } = await startFleet()
  const call = await startWaitingCall(cwd, project.path('go'))
  worker.signalGroup(signal)
  await worker.waitForLine('Draining')
  project.write({ go: '' })
  expect(await call.exited).toMatchObject({ code: 0, stdout: 'released\n' })
  expect((await worker.exited).code).toBe(0)
})

test('signalling again stops a draining worker at once', async () => {
  const { worker, cwd } = await startFleet()
  await startWaitingCall(cwd, 'never')
  const insist = setInterval(() => worker.child.kill('SIGINT'), 100)
  const { code } = await worker.exited.finally(() => clearInterval(insist))
  expect(code).toBe(130)
})

test('SIGHUP reloads the plugins', async () => {
  const { project, worker, version } = await startFleet()
  project.write({ 'tools.ts': toolsPlugin('two') })
  worker.child.kill('SIGHUP')
  await worker.waitForLine('Reloaded')
  expect(await version()).toBe('two')
})

test('--watch keeps the old tools through a broken edit, and takes up the mended file', async () => {
  const { project, worker, version } = await startFleet('--watch')
  project.write({ 'tools.ts': 'export function apply( {' })
  await worker.waitForLine('Reload failed')
  expect(await version()).toBe('one')
  project.write({ 'tools.ts': toolsPlugin('two') })
  await worker.waitForLine('Reloaded')
  expect(await version()).toBe('two')
})
