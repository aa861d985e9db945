<!-- autoware_stack.launch.py has Autoware find this file in place of PTv3's, since no argument turns PTv3
     off and leaves its readers on. It starts nothing: frnet_node publishes those topics. -->
<launch/>
