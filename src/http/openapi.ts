import { z } from 'zod';
import type { Route } from './route.ts';
import { Failure, Status } from './schemas.ts';

const PATH_PARAMETER = /:(\w+)(?:\{.*?\})?/g;
const NAMED = { RunStatus: Status, Failure };

/** The OpenAPI 3.1 description of `routes`. */
export function describeApi(routes: Route[], version: string): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    (paths[route.path.replaceAll(PATH_PARAMETER, '{$1}')] ??= {})[route.method] = describeRoute(route);
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Timebox', version },
    security: [{ token: [] }, {}],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer', description: 'TIMEBOX_TOKEN, where it is set' } },
      schemas: Object.fromEntries(Object.entries(NAMED).map(([name, schema]) => [name, toJsonSchema(schema)])),
    },
  };
}

function describeRoute({ name, path, summary, query = {}, body, status, reply, isPublic }: Route): object {
  const schema = { type: 'string' };
  const content = typeof reply === 'string' ? { [reply]: {} } : reply && asJson(reply);
  return {
    operationId: name,
    summary,
    ...(isPublic && { security: [] }),
    parameters: [
      ...[...path.matchAll(PATH_PARAMETER)].map((match) => ({ name: match[1], in: 'path', required: true, schema })),
      ...Object.entries(query).map(([parameter, description]) => ({
        name: parameter,
        in: 'query',
        description,
        schema,
      })),
    ],
    ...(body && { requestBody: { required: !body.safeParse({}).success, content: asJson(body) } }),
    responses: {
      [status ?? 200]: { description: 'Success', content },
      default: { description: 'An error, with a stable code', content: asJson(Failure) },
    },
  };
}

function asJson(schema: z.ZodType): object {
  return { 'application/json': { schema: referTo(schema) } };
}

function referTo(schema: z.ZodType): object {
  if (schema instanceof z.ZodArray) return { type: 'array', items: referTo(schema.element as z.ZodType) };
  const [name] = Object.entries(NAMED).find(([, named]) => named === schema) ?? [];
  return name === undefined ? toJsonSchema(schema) : { $ref: `#/components/schemas/${name}` };
}

/**
 * Schemas are converted as `input`, which allows unknown fields. A generated client then accepts the fields that later
 * releases add to a reply.
 */
function toJsonSchema(schema: z.ZodType): object {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: 'input' });
  return rest;
}
