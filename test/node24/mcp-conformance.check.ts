import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { promisify } from 'node:util'
import { beforeAll, expect, test } from 'vitest'
import { startHttp, TOKENS } from '../doors/fixture.ts'
import { onCleanup } from '../support/cleanup.ts'
import { createProject } from '../support/project.ts'

const SUITE = '@modelcontextprotocol/conformance@0.1.16'

let project
let url
beforeAll(async () => {
  const pools = { default: { plugins: [join(import.meta.dirname, 'conformance-tools.js')] } }
  project = createProject({ 'toolfleet.yaml': { pools, http: { tokens: [{ token: TOKENS.open }] } } }, { bare: true })
  const server = await startHttp(project)
  // The suite cannot send a token, so a relay adds it.
  const relay = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${TOKENS.open}` }
    const forwarded = request(`${server.url}/mcp`, { method: incoming.method, headers }, (response) => {
      if (outgoing.destroyed) response.destroy()
      else pipeline(response, outgoing.writeHead(response.statusCode!, response.headers), () => {})
    })
    pipeline(incoming, forwarded, () => {})
  })
  await once(relay.listen(0, '127.0.0.1'), 'listening')
  onCleanup(() => relay.close().closeAllConnections())
  url = `http://127.0.0.1:${(relay.address() as any).port}/mcp`
})

test.each([
  'server-initialize',
  'ping',
  'tools-list',
  'tools-call-simple-text',
  'tools-call-image',
  'tools-call-audio',
  'tools-call-embedded-resource',
  'tools-call-mixed-content',
  'tools-call-error',
  'tools-call-with-progress',
  'json-schema-2020-12',
  'server-sse-multiple-streams',
])('/mcp passes the official scenario %s', async (scenario) => {
  const args = ['--yes', SUITE, 'server', '--url', url, '--scenario', scenario]
  const { stdout } = await promisify(execFile)('npx', args, { cwd: project.directory }).catch((error) => error)
  expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/)
})
