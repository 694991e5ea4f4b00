import { serve } from '@hono/node-server'
import { Hono } from 'hono'

const app = new Hono().post('/v1/tools/:name', async (context) => context.json(await context.req.json()))
serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => console.log(`http://127.0.0.1:${port}`))
