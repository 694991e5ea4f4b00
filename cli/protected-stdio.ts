import { fork } from 'node:child_process'
import { once } from 'node:events'
import { createReadStream, createWriteStream, fstatSync } from 'node:fs'
import { Socket } from 'node:net'
import { constants } from 'node:os'
import type { Readable, Writable } from 'node:stream'

const INPUT_FD = 3
const OUTPUT_FD = 4

/**
 * Runs this command again, with `flag`, in a process that has our stdin and stdout as descriptors 3 and 4, no stdin,
 * and stderr for its stdout. Node cannot move a descriptor within a process, and no patch of `process.stdout` would stop
 * a plugin from writing to descriptor 1 or a child from inheriting it. No data passes through this process.
 */
export async function rerunProtected(flag: string): Promise<number> {
  const child = fork(process.argv[1]!, [...process.argv.slice(2), flag], { stdio: ['ignore', 2, 2, 0, 1, 'ipc'] })
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(name, () => child.kill(name))
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals]
  return code ?? 128 + constants.signals[signal]
}

/** The original stdin and stdout, in the process that `rerunProtected` started. They end if its parent is killed. */
export function protectedStdio(): { input: Readable; output: Writable } {
  const input = isPipe(INPUT_FD)
    ? new Socket({ fd: INPUT_FD, writable: false })
    : createReadStream('', { fd: INPUT_FD })
  const output = isPipe(OUTPUT_FD)
    ? new Socket({ fd: OUTPUT_FD, readable: false })
    : createWriteStream('', { fd: OUTPUT_FD })
  if (process.connected) process.once('disconnect', () => input.destroy())
  else input.destroy()
  return { input, output }
}

function isPipe(fd: number): boolean {
  const stats = fstatSync(fd)
  return stats.isFIFO() || stats.isSocket()
}
