import { Agent, request } from 'node:http'

/** The one HTTP load generator, for toolfleet and its peers alike. `post` gives the response and its text. */
export function httpClient(origin) {
  const { hostname, port } = new URL(origin)
  const agent = new Agent({ keepAlive: true })
  return {
    post: (path, value, headers) =>
      new Promise((resolve, reject) => {
        const options = {
          hostname,
          port,
          path,
          agent,
          method: 'POST',
          headers: { 'content-type': 'application/json', ...headers },
        }
        request(options, (response) => {
          const chunks = []
          response.on('data', (chunk) => chunks.push(chunk))
          response.on('end', () => resolve({ response, text: Buffer.concat(chunks).toString() }))
        })
          .on('error', reject)
          .end(JSON.stringify(value))
      }),
    close: () => agent.destroy(),
  }
}
