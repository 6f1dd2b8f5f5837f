export {
  scriptedModel,
  type Script,
  type ScriptedModel,
  type ScriptedRequest,
  type ScriptedTurn,
} from './scripted-model.ts';
export { startTestServer, type TestServer } from './test-server.ts';
export { startTestEnvironment, type TestEnvironment, type TestEnvironmentOptions } from './test-environment.ts';
