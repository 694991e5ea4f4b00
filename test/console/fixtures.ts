import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { startServer } from 'toolfleet'
import { onCleanup } from '../support/cleanup.ts'
import { createProject } from '../support/project.ts'

export const OPERATOR_TOKEN = 'operator-token-0123456789'
export const AGENT_TOKEN = 'agent-token-0123456789'

export const configWith = ({ http = {}, ...config }: Record<string, any> = {}) => ({
  jobs: true,
  pools: { default: { plugins: ['./tools.mjs'], maxThreads: 4 } },
  scopes: { careful: { requireApproval: ['deploy', 'show'] }, reader: { allow: ['echo'] } },
  limits: { graceMs: 100, drainMs: 100 },
  http: {
    port: 0,
    tokens: [{ token: OPERATOR_TOKEN, name: 'ops', operator: true }, { token: AGENT_TOKEN }],
    ...http,
  },
  ...config,
})

export const projectWith = (config?: Record<string, any>) =>
  createProject({
    'tools.mjs': readFileSync(join(import.meta.dirname, 'tools.mjs')),
    'toolfleet.yaml': configWith(config),
  })

export async function serve(config?: Record<string, any>) {
  const project = projectWith(config)
  async function start(port?: number) {
    const server = await startServer(project.config, { port })
    onCleanup(() => server.close())
    return server
  }
  const server = await start()
  return { project, server, fleet: server.fleet, startAgain: () => start(Number(new URL(server.url).port)) }
}
