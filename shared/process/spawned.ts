import { readdirSync, readFileSync, readlinkSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { tokenOf } from '../jobs/format.ts'

/**
 * Finds and ends the processes that tools started, through Linux's /proc. Elsewhere nothing is found, and only the
 * pool's process group is ended, when the pool process goes.
 *
 * Every thread puts `<pool boot id>.<thread number>.` in this variable. Children inherit it however far they detach.
 */
export const OWNER_VARIABLE = 'TOOLFLEET_OWNER'

/** What a thread's marker becomes while it starts a job. With no `id`, the start of every such marker. */
export function jobMarker(threadMarker: string, id = ''): string {
  return `${threadMarker}job.${tokenOf(id)}`
}

const TICKS_PER_SECOND = 100
const MAX_ROUNDS = 50

export interface Owner {
  /** Matches each marker that starts with it. */
  marker: string
  /** The kernel's id of the thread, which finds its children even if they were given an empty environment. */
  taskId?: number | undefined
  /** Spares the processes that are older than this many milliseconds, with their descendants. */
  maxAgeMs?: number
  /** Spares the processes whose marker starts with this. */
  spare?: string | undefined
}

interface ProcessEntry {
  pid: number
  parent: number
  session: number
  startedTicks: number
}

/** A process can end, or belong to another user, at any point of the search. */
function read(path: string): string {
  try {
    return readFileSync(path, 'latin1')
  } catch {
    return ''
  }
}

/** The fields of a `stat` file from the third on. The second, the command's name, may hold spaces. */
export function statFields(path: string): string[] {
  const stat = read(path)
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ')
}

export function currentTaskId(): number | undefined {
  return process.platform === 'linux' ? Number(readlinkSync('/proc/thread-self').split('/').pop()) : undefined
}

function liveProcesses(): ProcessEntry[] {
  const entries: ProcessEntry[] = []
  for (const name of readdirSync('/proc')) {
    const pid = Number(name)
    if (!pid || pid === process.pid) continue
    const fields = statFields(`/proc/${pid}/stat`)
    if (fields.length < 20 || fields[0] === 'Z') continue
    entries.push({ pid, parent: Number(fields[1]), session: Number(fields[3]), startedTicks: Number(fields[19]) })
  }
  return entries
}

function findSpawned({ marker, taskId, spare }: Owner, sinceTicks: number): number[] {
  const all = liveProcesses()
  const older = new Set(all.filter((entry) => entry.startedTicks < sinceTicks).map((entry) => entry.pid))
  const hasMarker = (pid: number, start: string) => read(`/proc/${pid}/environ`).includes(`${OWNER_VARIABLE}=${start}`)
  const candidates = all.filter((entry) => !older.has(entry.pid) && !(spare && hasMarker(entry.pid, spare)))
  const children = taskId ? read(`/proc/self/task/${taskId}/children`).split(' ').map(Number) : []
  const isMarked = (pid: number) => hasMarker(pid, marker)
  const servesOlder = ({ parent }: ProcessEntry) => older.has(parent) && isMarked(parent)
  const found = new Set(
    candidates
      .filter((entry) => children.includes(entry.pid) || (isMarked(entry.pid) && !servesOlder(entry)))
      .map((entry) => entry.pid),
  )
  // A set visits what is added to it meanwhile, so this reaches every generation.
  for (const pid of found) {
    for (const entry of candidates) if (entry.parent === pid || entry.session === pid) found.add(entry.pid)
  }
  return [...found]
}

export function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL')
  } catch {
    // It has already gone, or has become another user's.
  }
}

/** Resolves once none of the owner's processes is running. The first round of kills happens before it returns. */
export async function endSpawned(owner: Owner): Promise<void> {
  if (process.platform !== 'linux') return
  const nowTicks = Math.round(Number.parseFloat(read('/proc/uptime')) * TICKS_PER_SECOND)
  const sinceTicks = owner.maxAgeMs === undefined ? 0 : nowTicks - Math.ceil((owner.maxAgeMs * TICKS_PER_SECOND) / 1000)
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const pids = findSpawned(owner, sinceTicks)
    if (pids.length === 0) return
    pids.forEach(kill)
    await delay(round)
  }
}
