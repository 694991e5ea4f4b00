import { spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs'
import { join, resolve } from 'node:path'

const CACHE = join(import.meta.dirname, '../.cache')
const CACHED = join(CACHE, 'nats-server')
const INSTALL = process.platform === 'darwin' ? 'brew install nats-server' : 'sudo apt-get install nats-server'

let found

/** The nats-server to run: `NATS_SERVER`, else an installed one, else Debian's, unpacked into `.cache/`. */
export function findNatsServer() {
  found ??= locate()
  return found
}

function locate() {
  const named = process.env.NATS_SERVER
  if (named) {
    const program = existsSync(named) ? resolve(named) : named
    if (runs(program)) return program
    throw new Error('NATS_SERVER names no program that runs. Set it to the path of nats-server, or unset it.')
  }
  const installed = ['nats-server', '/usr/sbin/nats-server', CACHED].find(runs)
  if (installed) return installed
  if (succeeds('apt-get', ['--version']) && fetchDebianPackage() && runs(CACHED)) return CACHED
  throw new Error(`nats-server is missing and could not be fetched. Run "${INSTALL}", or set NATS_SERVER to its path.`)
}

const runs = (program) => succeeds(program, ['--version'])

function succeeds(program, args, cwd) {
  return spawnSync(program, args, { cwd, stdio: 'ignore', timeout: 180_000 }).status === 0
}

function fetchDebianPackage() {
  console.error('Fetching nats-server into .cache/')
  mkdirSync(CACHE, { recursive: true })
  const work = mkdtempSync(join(CACHE, 'apt-'))
  try {
    // The system's package lists may be empty or stale, and only root may update them, so apt gets lists of its own.
    mkdirSync(join(work, 'lists/partial'), { recursive: true })
    const ownLists = ['-o', `Dir::State::Lists=${work}/lists`, '-o', `Dir::Cache=${work}`]
    const download = (options) => succeeds('apt-get', [...options, 'download', 'nats-server'], work)
    if (!download([])) {
      // One broken source fails the update, yet the others may still hold the package.
      succeeds('apt-get', [...ownLists, 'update'], work)
      if (!download(ownLists)) return false
    }
    const archive = readdirSync(work).find((name) => name.endsWith('.deb'))
    if (!archive || !succeeds('dpkg-deb', ['--extract', archive, 'root'], work)) return false
    const program = ['usr/sbin', 'usr/bin'].map((folder) => join(work, 'root', folder, 'nats-server')).find(existsSync)
    if (program) renameSync(program, CACHED)
    return program !== undefined
  } finally {
    rmSync(work, { recursive: true, force: true })
  }
}
