import { WORKLOADS } from '../workloads.js'

let lastId = 0

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)]

/** Keeps a workload's number of calls in flight for `seconds`. `system.call` resolves to a result with `isError`, or rejects. */
export async function applyLoad(system, name, seconds) {
  const { tool, args, inFlight, signal, fails, background } = WORKLOADS[name]
  const latencies = []
  let calls = 0
  let running = true

  async function caller() {
    while (running) {
      const id = ++lastId
      const sentAt = inFlight === 1 ? performance.now() : 0
      try {
        const result = await system.call(
          typeof tool === 'string' ? tool : tool(id),
          args(id),
          signal && new AbortController().signal,
        )
        if (result.isError && !fails) throw new Error(JSON.stringify(result).slice(0, 500))
      } catch (error) {
        if (!fails) throw error
      }
      if (inFlight === 1) latencies.push(performance.now() - sentAt)
      // A system in this process may never yield to a timer.
      if ((++calls & 63) === 0 && performance.now() > endAt) running = false
    }
  }

  async function disturb() {
    while (running) await system.call(...background)
  }

  const startedAt = performance.now()
  const endAt = startedAt + seconds * 1000
  const timer = setTimeout(() => (running = false), seconds * 1000)
  await Promise.all([background && disturb(), ...Array.from({ length: inFlight }, caller)])
  clearTimeout(timer)
  const elapsedMs = performance.now() - startedAt
  return {
    calls,
    rate: (calls * 1000) / elapsedMs,
    micros: (elapsedMs * 1000) / calls,
    p50: percentile(latencies, 0.5),
    p99: percentile(latencies, 0.99),
  }
}
