import { constants } from 'node:os'

/** Under npx one Ctrl-C arrives twice: from the terminal, and passed on by npm. */
const ECHO_MS = 250

/** Aborts on the first Ctrl-C or SIGTERM. A later one ends the process without waiting. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController()
  let firstAt = 0
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => {
      if (!controller.signal.aborted) {
        firstAt = performance.now()
        controller.abort()
      } else if (performance.now() - firstAt > ECHO_MS) process.exit(128 + constants.signals[name])
    })
  }
  return controller.signal
}
