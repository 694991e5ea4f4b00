import { httpClient } from '../harness/http-client.js'
import { applyLoad } from '../harness/load.js'
import { cpuMs } from '../harness/processes.js'
import { startHttpServer } from '../harness/serve.js'

export async function start(options) {
  const server = await startHttpServer(options)
  const client = httpClient(server.origin)
  const system = {
    async call(tool, args) {
      const { response, text } = await client.post(`/v1/tools/${tool}`, args, server.headers)
      if (response.statusCode !== 200) throw new Error(`${response.statusCode} ${text}`)
      return JSON.parse(text)
    },
    probes: {
      unwatched: (seconds) => costOfCalls(seconds),
      watched: (seconds) => withConsole(() => costOfCalls(seconds)),
    },
    stop: () => (client.close(), server.stop()),
  }

  /** The coordinator's processor time per call. */
  async function costOfCalls(seconds) {
    const before = cpuMs(server.pid)
    const { calls } = await applyLoad(system, 'request', seconds)
    return { micros: ((cpuMs(server.pid) - before) * 1000) / calls }
  }

  /** Follows every topic that the console's pages do. */
  async function withConsole(work) {
    const controller = new AbortController()
    const url = `${server.origin}/v1/events?topics=stats,workers,calls,approvals`
    const stream = await fetch(url, { headers: server.headers, signal: controller.signal })
    if (!stream.ok) throw new Error(await stream.text())
    const reading = stream.body.pipeTo(new WritableStream()).catch(() => {})
    const figures = await work()
    controller.abort()
    await reading
    return figures
  }

  return system
}
