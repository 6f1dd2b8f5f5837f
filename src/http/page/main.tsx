import { render, type VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { askAddress, listAddress } from './address.ts';
import { hasToken, session, signIn, type Refusal } from './api.ts';
import { AskView } from './ask-form.tsx';
import { RunList } from './run-list.tsx';
import { RunView } from './run-view.tsx';
import { Button } from './widgets.tsx';

function App(): VNode {
  const [hash, setHash] = useState(location.hash);
  const [needsToken, setNeedsToken] = useState(false);
  const main = useRef<HTMLElement>(null);

  useLayoutEffect(() => {
    addEventListener('hashchange', () => setHash(location.hash));
    session.addEventListener('unauthorized', () => setNeedsToken(true));
    session.addEventListener('signed-in', () => setNeedsToken(false));
  }, []);

  const address = new URLSearchParams(hash.slice(1));
  const runId = address.get('run');
  const view = runId ? `run ${runId}` : address.has('ask') ? hash : 'list';
  // A new view takes the place of the link that led to it, and the focus would be lost with that link.
  useLayoutEffect(() => {
    main.current!.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [view]);

  return (
    <>
      <header class="top">
        <a class="brand" href={listAddress()}>
          Timebox
        </a>
        <nav aria-label="Main">
          <a href={listAddress()}>Runs</a>
          <a class="button primary" href={askAddress()}>
            New run
          </a>
        </nav>
      </header>
      <main ref={main} tabIndex={-1}>
        {needsToken && <SignIn />}
        <div key={view} class="view" hidden={needsToken}>
          {runId ? (
            <RunView runId={runId} />
          ) : address.has('ask') ? (
            <AskView address={address} />
          ) : (
            <RunList address={address} />
          )}
        </div>
      </main>
    </>
  );
}

function SignIn(): VNode {
  const [problem, setProblem] = useState(hasToken() ? 'The server no longer takes the token that you gave.' : '');
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current!.focus(), []);

  function submit(event: Event): void {
    event.preventDefault();
    setProblem('');
    signIn(field.current!.value.trim()).catch(({ code, message }: Refusal) =>
      setProblem(code === 'unauthorized' ? 'That token is wrong.' : message),
    );
  }

  return (
    <form class="card narrow stack" onSubmit={submit}>
      <h1>Sign in</h1>
      <p>
        This server needs its token, which is the value of <code>TIMEBOX_TOKEN</code> where it runs.
      </p>
      <label class="field">
        Token
        <input ref={field} type="password" autocomplete="off" required />
      </label>
      <p class="refusal" role="alert">
        {problem}
      </p>
      <div>
        <Button class="primary">Sign in</Button>
      </div>
    </form>
  );
}

render(<App />, document.body);
