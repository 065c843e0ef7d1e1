"""BrowserGym on MiniWoB's login-user. The page makes up the account, and gives the reward."""

import sys

import browsergym.miniwob  # noqa: F401 (registers the tasks)
import gymnasium
from browsergym.utils.obs import flatten_axtree_to_str
from openai import OpenAI

client = OpenAI(base_url="http://127.0.0.1:8080/v1", api_key="none")
env = gymnasium.make(
    "browsergym/miniwob.login-user", task_kwargs={"base_url": "http://127.0.0.1:8000/miniwob/"}
)
observation, _ = env.reset(seed=1)
for _ in range(6):
    page = flatten_axtree_to_str(observation["axtree_object"])
    messages = [
        {"role": "system", "content": sys.argv[1]},
        {"role": "user", "content": f"{observation['goal']}\n{page}\nWhat is the next action?"},
    ]
    reply = client.chat.completions.create(model="scripted", messages=messages)
    observation, reward, terminated, truncated, _ = env.step(reply.choices[0].message.content)
    if terminated or truncated:
        break
print(f"Reward: {reward}")
env.close()
