import type { IncomingHttpHeaders } from 'node:http'
import { isIP } from 'node:net'
import { RequestError } from '../../operations/params.ts'

const parseHost = (host: string) => URL.parse(host.includes('://') ? host : `http://${host}`)

/** Keeps out other sites' pages, which a browser lets reach a local port by a form or by rebinding their own name. */
export class Hosts {
  private readonly allowed: Set<string | undefined>
  private readonly listening: string
  private lastGoodHost: string | undefined

  constructor(listening: string, allowedHosts: string[] = []) {
    this.listening = listening.toLowerCase()
    this.allowed = new Set(allowedHosts.flatMap((host) => parseHost(host)?.hostname ?? []))
  }

  check({ host = '', origin }: IncomingHttpHeaders): void {
    if (host !== this.lastGoodHost) this.checkHost(host)
    if (origin === undefined) return
    const page = URL.parse(origin)
    if (page && (page.host === host.toLowerCase() || this.allowed.has(page.hostname))) return
    throw new RequestError(403, `Pages of ${JSON.stringify(origin)} may not call. List its host in http.allowedHosts.`)
  }

  private checkHost(host: string): void {
    const name = parseHost(host)?.hostname ?? ''
    // Only a name can be rebound, so an address is always safe.
    const isAddress = isIP(name.replace(/^\[|\]$/g, '')) !== 0
    if (!isAddress && name !== 'localhost' && name !== this.listening && !this.allowed.has(name)) {
      throw new RequestError(403, `The Host ${JSON.stringify(host)} is not allowed. List it in http.allowedHosts.`)
    }
    this.lastGoodHost = host
  }
}
