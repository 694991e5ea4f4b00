import { spawn } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { findNatsServer } from './nats-server.js'

const running = new Set()
process.on('exit', () => {
  for (const discard of running) discard()
})

/**
 * Starts a nats-server on loopback and resolves once it accepts clients. It never outlives a normal exit of this process.
 *
 * @param {object} [options]
 * @param {number} [options.port] Default: a free one. Pass an earlier broker's port to restart it.
 * @param {string[]} [options.args] More command-line arguments.
 * @param {string} [options.config] The text of a server config file.
 * @param {boolean | string} [options.jetstream] `true` for a throwaway store, or the folder of one to keep.
 */
export async function startBroker({ port = -1, args = [], config, jetstream = false } = {}) {
  const program = findNatsServer()
  const folder = mkdtempSync(join(tmpdir(), 'toolfleet-nats-'))
  const flags = ['--addr', '127.0.0.1', '--port', String(port)]
  if (jetstream) flags.push('--jetstream', '--store_dir', jetstream === true ? folder : jetstream)
  if (config !== undefined) {
    writeFileSync(join(folder, 'nats.conf'), config)
    flags.push('--config', join(folder, 'nats.conf'))
  }

  const server = spawn(program, [...flags, ...args], { stdio: ['ignore', 'ignore', 'pipe'] })
  const discard = () => {
    running.delete(discard)
    server.kill('SIGKILL')
    rmSync(folder, { recursive: true, force: true })
  }
  running.add(discard)
  const closed = new Promise((resolve) => server.once('close', resolve)).then(discard)

  let log = ''
  const boundPort = await new Promise((resolve, reject) => {
    server.once('error', reject)
    server.once('close', () => reject(new Error(`nats-server exited before it was ready:\n${log}`)))
    createInterface({ input: server.stderr }).on('line', (line) => {
      log += `${line}\n`
      if (line.endsWith('Server is ready')) resolve(Number(/client connections on \S+:(\d+)/.exec(log)[1]))
    })
  })

  function end(signal) {
    server.kill(signal)
    // A test may have frozen it with SIGSTOP.
    if (process.platform !== 'win32') server.kill('SIGCONT')
    return closed
  }

  return {
    url: `nats://127.0.0.1:${boundPort}`,
    port: boundPort,
    pid: server.pid,
    /** What the server has logged so far. */
    log: () => log,
    /** Shuts it down in order, and resolves once it is gone. */
    stop: () => end('SIGTERM'),
    /** Ends it as a crash would, and resolves once it is gone. */
    kill: () => end('SIGKILL'),
  }
}
