import { randomUUID } from 'node:crypto'
import { startFleet } from '../systems/toolfleet.js'
import { benchPath, CLI, startProgram } from './processes.js'

const ADDRESS = /http:\/\/127\.0\.0\.1:\d+/

/** Starts `toolfleet serve` with its workers or, given `peer`, that file of `bench/servers/`. */
export async function startHttpServer({ peer, ...options }) {
  const token = randomUUID()
  const config = { ...options.config, http: { tokens: [{ token, operator: true }] } }
  const fleet = peer ? undefined : await startFleet({ ...options, config })
  const args = fleet ? [CLI, 'serve', '-c', fleet.file, '--port', '0'] : [benchPath(`servers/${peer}.js`), 'http']
  const server = await startProgram(args, { ready: ADDRESS })
  const headers = { authorization: `Bearer ${token}` }
  return { origin: server.match[0], pid: server.pid, headers, stop: () => server.stop().then(fleet?.stop) }
}
