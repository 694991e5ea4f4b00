// A plain server on the official SDK, which runs the tools on its own event loop. It is built once, as is fastest.
import { randomUUID } from 'node:crypto'
import { serve } from '@hono/node-server'
import { fromJsonSchema, McpServer, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { TOOLS } from '../tools.js'

const server = new McpServer({ name: 'plain', version: '1.0.0' })
for (const [name, { parameters, output, run }] of Object.entries(TOOLS)) {
  const isObject = output.type === 'object'
  const schemas = {
    inputSchema: fromJsonSchema(parameters),
    outputSchema: isObject ? fromJsonSchema(output) : undefined,
  }
  server.registerTool(name, schemas, async (args) => {
    const value = await run(args)
    return {
      content: [{ type: 'text', text: `${name} finished` }],
      structuredContent: isObject ? value : { result: value },
    }
  })
}

if (process.argv[2] === 'http') {
  const transport = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse: true,
  })
  await server.connect(transport)
  const fetch = (request) => transport.handleRequest(request)
  serve({ fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => console.log(`http://127.0.0.1:${port}`))
} else {
  await server.connect(new StdioServerTransport())
}
