import { createServer, type ServerResponse } from 'node:http'
import { listen } from '../../shared/listen.ts'
import { SCRAPE_CONTENT_TYPE, startScraping } from '../../shared/telemetry/scrape.ts'

/** Serves a worker's probes and metrics until the process exits, and gives their address. */
export function openWorkerPort(host: string, port: number, isReady: () => boolean): Promise<string> {
  const scrape = startScraping()

  async function answer(path: string | undefined, response: ServerResponse): Promise<unknown> {
    const send = (code: number, status: string) =>
      response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify({ status }))
    if (path === '/healthz') return send(200, 'ok')
    if (path === '/readyz') return isReady() ? send(200, 'ok') : send(503, 'not serving')
    if (path !== '/metrics') return send(404, 'this port has /healthz, /readyz and /metrics')
    const text = await scrape()
    return response.writeHead(200, { 'content-type': SCRAPE_CONTENT_TYPE }).end(text)
  }

  const server = createServer((request, response) => {
    answer(request.url?.split('?')[0], response).catch((error: Error) => response.destroy(error))
  })
  return listen(server, host, port)
}
