import type { ConfigSource } from '../../fleet.ts'
import type { Server, ServerOptions } from './server.ts'

/** Starts a coordinator that also listens on HTTP, as `toolfleet serve` does. The server's code loads on first use. */
export async function startServer(source: ConfigSource = {}, options: ServerOptions = {}): Promise<Server> {
  return (await import('./server.ts')).openServer(source, options)
}
