"""Playing an environment by keyboard."""

from typing import Any

import gymnasium as gym

from gym_gridagents.rendering.window import Window

# isort: split
import pygame  # After the rendering package, which silences its banner.

#: The key for each action name, and how the instructions name that key.
_KEYS = {
    "move": (pygame.K_UP, "Up"),
    "left": (pygame.K_LEFT, "Left"),
    "right": (pygame.K_RIGHT, "Right"),
    "stay": (pygame.K_DOWN, "Down"),
    "turn-left": (pygame.K_LEFT, "Left"),
    "turn-right": (pygame.K_RIGHT, "Right"),
    "pick-marker": (pygame.K_SPACE, "Space"),
    "put-marker": (pygame.K_DOWN, "Down"),
}
_FPS = 60


def play_by_keyboard(env: gym.Env[Any, Any], name: str, seed: int) -> None:
    """Step an environment on each key press, and print how each episode ends.

    Args:
        env: An environment with one agent, made with `render_mode="rgb_array"`.
        name: The title of the window.
        seed: The seed of the first episode.
    """
    keys = ", ".join(f"{label}: {action}" for action, (_, label) in _keys(env).items())
    print(f"{keys}. R retries, N takes the next seed, Esc quits.")
    window = Window(name)
    pygame.key.set_repeat(220, 70)
    try:
        while not window.closed:
            seed += _play_episode(env, window, f"{name}, seed {seed}", seed)
    finally:
        window.close()


def _keys(env: gym.Env[Any, Any]) -> dict[str, tuple[int, str]]:
    """Each action's key. One with a name of its own gets its number's."""
    names = enumerate(env.metadata["action_names"])
    return {name: _KEYS.get(name, (pygame.K_0 + action, str(action))) for action, name in names}


def _play_episode(env: gym.Env[Any, Any], window: Window, title: str, seed: int) -> bool:
    """Play until the user leaves the episode, and say whether they asked for the next seed."""
    actions = {key: action for action, (key, _) in enumerate(_keys(env).values())}
    env.reset(seed=seed)
    window.title, score, steps, over = title, 0.0, 0, False
    while not window.closed:
        frame: Any = env.render()
        for event in window.show([frame], _FPS):
            key = event.key if event.type == pygame.KEYDOWN else None
            if key in (pygame.K_r, pygame.K_n):
                return bool(key == pygame.K_n)
            if key in (pygame.K_ESCAPE, pygame.K_q):
                window.close()
            elif key in actions and not over:
                _, reward, terminated, truncated, _ = env.step(actions[key])
                score, steps, over = score + float(reward), steps + 1, terminated or truncated
                if over:
                    ending = _ending(terminated, float(reward))
                    result = f"{title}: {ending}, score {score:g} in {steps} steps"
                    window.title = f"{result} (R retries, N goes on)"
                    print(result, flush=True)
    return False


def _ending(terminated: bool, last_reward: float) -> str:
    if not terminated:
        return "out of time"
    return "failed" if last_reward < 0 else "done"
