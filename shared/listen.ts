import { once } from 'node:events'
import type { Server } from 'node:http'
import { type AddressInfo, isIPv6 } from 'node:net'
import { SetupError } from './setup-error.ts'

/** Resolves to the URL at which `server` listens, with no slash at the end. */
export async function listen(server: Server, host: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, host), 'listening')
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException
    const problem = code === 'EADDRINUSE' ? 'another program is using it' : message
    throw new SetupError(`Cannot listen on ${host} port ${port}: ${problem}. Choose another with --port or --host.`, {
      cause,
    })
  }
  return `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`
}
