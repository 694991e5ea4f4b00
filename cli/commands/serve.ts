import { startServer } from '../../coordinator/index.ts'
import { keepServing, type ServingOptions } from '../keep-serving.ts'
import { print } from '../output.ts'
import type { GlobalOptions } from '../run.ts'

export async function run(options: GlobalOptions & ServingOptions & { port?: number; host?: string }): Promise<void> {
  const server = await startServer(options.config, { port: options.port, host: options.host })
  try {
    // This process registers no tools of its own, so a scope that is wrong now would be wrong at its first request.
    for (const scope of server.fleet.config.scopes.keys()) server.fleet.checkScope(scope)
  } catch (error) {
    await server.close()
    throw error
  }
  const drained = keepServing(server, options)
  if (server.token) print(`The config has no http.tokens, so this run's operator token is ${server.token}`)
  print(`Serving ${server.url} (pid ${process.pid}).`)
  await drained
}
